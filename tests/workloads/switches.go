// SPDX-License-Identifier: GPL-2.0-or-later

// Stops and starts the world. The runtime does that on the thread's own stack, and switches stacks
// once more from there to read the clock.
package main

import "runtime"

func main() {
	var statistics runtime.MemStats
	for round := 0; round < 120000; round++ {
		runtime.ReadMemStats(&statistics)
	}
}
