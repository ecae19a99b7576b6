// Package kinds checks the analyzer's list of kinds that keep no generation, against a real API server and against the
// library's own list. The analyzer is another module, so the list is read as a file.
package kinds
