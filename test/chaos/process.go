package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
)

// build puts the programs buckets and cloud into dir.
func build(ctx context.Context, example, dir string) error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir}
	race := debug.BuildSetting{Key: "-race", Value: "true"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, race) {
		args = append(args, "-race") // which also reuses the packages that were compiled for this program
	}
	cmd := exec.CommandContext(ctx, "go", append(args, ".", "./cmd/cloud")...)
	cmd.Dir, cmd.SysProcAttr = example, endWithParent()
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s (run this from the repository's root): %w\n%s", example, err, output)
	}
	return nil
}

type process struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

func start(stdout, stderr io.Writer, program string, args ...string) (*process, error) {
	p := &process{cmd: exec.Command(program, args...), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = stdout, stderr, endWithParent()
	p.cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1")
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // alive reports how it ended.
	}()
	return p, nil
}

// alive returns an error if the process has ended.
func (p *process) alive() error {
	select {
	case <-p.ended:
		return fmt.Errorf("%s ended by itself: %s", p.cmd.Path, p.cmd.ProcessState)
	default:
		return nil
	}
}

// kill sends SIGKILL and waits. It returns an error if the process had already ended.
func (p *process) kill() error {
	err := p.alive()
	_ = p.cmd.Process.Kill()
	<-p.ended
	return err
}
