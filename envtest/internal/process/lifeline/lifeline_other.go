//go:build !linux

package lifeline

import "os/exec"

// Line holds nothing on this system.
type Line struct{}

// New returns a Line.
func New(string) (*Line, error) { return &Line{}, nil }

// Tie returns program.
func (*Line) Tie(program string) (string, error) { return program, nil }

// Command returns a plain command.
func (*Line) Command(program string, args ...string) (*exec.Cmd, error) {
	return exec.Command(program, args...), nil
}

// Close does nothing.
func (*Line) Close() error { return nil }
