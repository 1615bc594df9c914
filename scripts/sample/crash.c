/* A message that is longer than it should be overwrites a return address. By the time the program
 * crashes, its stack no longer says where it came from. */
#include <stdio.h>
#include <string.h>

struct message {
    const char *text;
    size_t length;
};

static int parse_name(const struct message *message) {
    char name[16];
    memcpy(name, message->text, message->length);
    return name[0];
}

static void handle(const struct message *message) {
    printf("handled a message for '%c'\n", parse_name(message));
}

int main(void) {
    static const char long_name[64] = "a name of more than 16";
    const struct message messages[] = {{"ada", 4}, {"bob", 4}, {long_name, sizeof long_name}};
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++)
        handle(&messages[i]);
    return 0;
}
