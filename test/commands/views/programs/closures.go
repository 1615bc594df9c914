// Each line that is checked ends with its count.
package main

var sink int

func bump(i int) {
	sink += i
}

//go:noinline
func apply(f func(int), i int) { f(i) }

//go:noinline
func work(count int) {
	lower := func(x int) {
		sink -= x // 8
	}
	for i := 0; i < count; i++ { // 9
		if i%4 != 0 { // 8
			bump(i) // 6
		}
		apply(lower, i) // 8
	}
	sink++ // 1
}

func main() { work(8) }
