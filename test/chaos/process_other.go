//go:build !linux

package main

import "syscall"

// endWithParent can do nothing here: children are ended on every way out but SIGKILL and a crash.
func endWithParent() *syscall.SysProcAttr { return nil }
