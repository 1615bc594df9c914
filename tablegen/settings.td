// The settings of the decoder.

def loop_check : NumberSetting<"infinite-decoding-loop-verification-threshold", "10000", [{
    After this many instructions in a row that used no trace data, look for an endless loop, and
    again after twice as many, and so on. A loop ends the PSB block with an error.}]> {
  let Field = "loop_check";
}

def give_up : NumberSetting<"extremely-large-decoding-threshold", "500000", [{
    After this many instructions in a row that used no trace data, end the PSB block with an
    error, loop or not. Values above 100000000 act as that.}]> {
  let Field = "give_up";
}

def decode_threads : NumberSetting<"decode-threads", "0", [{
    How many threads decode a trace; 0 uses every core. The items are the same for any number.}]>;
