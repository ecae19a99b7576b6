package envtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quietwatch/quietwatch/envtest/internal/binaries"
	"github.com/quietwatch/quietwatch/envtest/internal/collector"
	"github.com/quietwatch/quietwatch/envtest/internal/lifeline"
)

// processes are what an Environment runs. Each field but plane is set once start has come that far.
type processes struct {
	plane     *upstream.Environment
	dir       string
	line      *lifeline.Line
	collector *collector.Collector
}

// start needs the plane's binaries to have been found. Call stop even if it fails.
func (p *processes) start(ctx context.Context, collect bool) (err error) {
	if usesExistingCluster(p.plane) { // which has its own garbage collector
		return p.startPlane()
	}
	var manager string
	if collect {
		if manager, err = binaries.ControllerManager(p.plane.ControlPlane.GetAPIServer().Path); err != nil {
			return err
		}
	}
	if err := p.tie(); err != nil {
		return err
	}
	if err := p.startPlane(); err != nil || !collect {
		return err
	}
	// The CRDs are installed by now. The garbage collector is slow to notice later ones.
	if p.collector, err = collector.Start(ctx, manager, p.dir, p.line, p.plane); err != nil {
		return fmt.Errorf("starting kube-controller-manager: %w", err)
	}
	return nil
}

// tie makes every start of etcd and kube-apiserver end with this process, a user's restart too.
func (p *processes) tie() (err error) {
	if p.dir, err = os.MkdirTemp("", "quietwatch-envtest-"); err != nil {
		return err
	}
	if p.dir, err = filepath.Abs(p.dir); err != nil {
		return err
	}
	if p.line, err = lifeline.New(p.dir); err != nil {
		return err
	}
	for _, path := range []*string{&p.plane.ControlPlane.Etcd.Path, &p.plane.ControlPlane.GetAPIServer().Path} {
		if *path, err = p.line.Tie(*path); err != nil {
			return err
		}
	}
	return nil
}

func (p *processes) startPlane() error {
	if _, err := p.plane.Start(); err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	return nil
}

func (p *processes) stop() error {
	err := errors.Join(p.collector.Stop(), p.stopPlane())
	if p.line != nil {
		err = errors.Join(err, p.line.Close())
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}

func (p *processes) stopPlane() error {
	if p.plane.Config == nil {
		return nil // upstream has stopped what it began, and panics if asked again
	}
	err := p.plane.Stop()
	if err != nil && !usesExistingCluster(p.plane) {
		// Upstream gives up before the processes if it cannot remove CRDs or certificates.
		err = errors.Join(err, p.plane.ControlPlane.Stop())
	}
	return err
}
