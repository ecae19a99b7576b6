package main

import "syscall"

// endWithParent has the kernel end a child even if this process is killed. The signal is tied to a thread, and Go ends
// a thread only under a locked goroutine, of which there is none here.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
