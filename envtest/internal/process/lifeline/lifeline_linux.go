package lifeline

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Only a group's leader gets a watchdog: upstream also runs `--help`, in the test's own group.
// Descriptor 8 is a writer for a moment, or opening 9 would hang if the test has just died.
// The watchdog ignores SIGTERM so that a server that is slow to stop stays covered.
const script = `#!/bin/sh
pipe=%s
if kill -s 0 -- -$$ 2>/dev/null; then
	exec 8<>"$pipe" 9<"$pipe" 8>&-
	(trap '' TERM HUP; read -r _ <&9; kill -s KILL 0) >/dev/null 2>&1 &
	exec 9<&-
fi
exec %s "$@"
`

// Line holds programs to this process.
type Line struct {
	pipe   string
	writer int // not an os.File, whose finalizer would end the servers of an Environment that is out of reach
}

// New keeps its files in dir, which the caller removes after Close.
func New(dir string) (*Line, error) {
	pipe := filepath.Join(dir, "lifeline")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		return nil, &os.PathError{Op: "mkfifo", Path: pipe, Err: err}
	}
	writer, err := syscall.Open(pipe, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: pipe, Err: err}
	}
	return &Line{pipe: pipe, writer: writer}, nil
}

// Tie returns a path to run in place of program, any number of times. Each run must lead a process group.
func (l *Line) Tie(program string) (string, error) {
	program, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	if program, err = filepath.Abs(program); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(filepath.Dir(l.pipe), "")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(program)) // upstream's errors use this name

	// A child forked while the script is open for writing would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, fmt.Appendf(nil, script, quote(l.pipe), quote(program)), 0o700)
}

// Command returns a tied command that leads its own process group.
func (l *Line) Command(program string, args ...string) (*exec.Cmd, error) {
	path, err := l.Tie(program)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd, nil
}

// Close ends the watchdogs, and any tied program that still runs. It does not wait for them. Call it once.
func (l *Line) Close() error {
	return errors.Join(os.Remove(l.pipe), syscall.Close(l.writer))
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
