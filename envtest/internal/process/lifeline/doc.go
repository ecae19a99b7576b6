// Package lifeline ends programs when the process that started them dies, however it dies. It works on Linux, and
// does nothing elsewhere.
//
// controller-runtime starts its servers itself and lets us choose only their paths, so each path becomes a script.
// The script leaves a watchdog in its process group and turns into the program. The watchdog reads a named pipe
// that only this process holds open for writing, and kills its own group when the pipe ends. So it cannot hit a
// process ID that was used again, and, unlike Pdeathsig, it is not tied to a thread.
package lifeline
