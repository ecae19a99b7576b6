// Package process runs the servers of a test environment, and makes sure that they end.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/utils/ptr"
	upstream "sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/quietwatch/quietwatch/envtest/internal/process/binaries"
	"github.com/quietwatch/quietwatch/envtest/internal/process/collector"
	"github.com/quietwatch/quietwatch/envtest/internal/process/lifeline"
)

// Group is the processes of one environment. Each field but Plane is set once Start has come that far.
type Group struct {
	Plane     *upstream.Environment
	dir       string
	line      *lifeline.Line
	collector *collector.Collector
}

// Start needs the plane's binaries to have been found. Call Stop even if it fails.
func (p *Group) Start(ctx context.Context, collect bool) (err error) {
	if UsesExistingCluster(p.Plane) { // which has its own garbage collector
		return p.startPlane()
	}
	var manager string
	if collect {
		if manager, err = binaries.ControllerManager(p.Plane.ControlPlane.GetAPIServer().Path); err != nil {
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
	if p.collector, err = collector.Start(ctx, manager, p.dir, p.line, p.Plane); err != nil {
		return fmt.Errorf("starting kube-controller-manager: %w", err)
	}
	return nil
}

// tie makes every start of etcd and kube-apiserver end with this process, a user's restart too.
func (p *Group) tie() (err error) {
	if p.dir, err = os.MkdirTemp("", "quietwatch-envtest-"); err != nil {
		return err
	}
	if p.dir, err = filepath.Abs(p.dir); err != nil {
		return err
	}
	if p.line, err = lifeline.New(p.dir); err != nil {
		return err
	}
	for _, path := range []*string{&p.Plane.ControlPlane.Etcd.Path, &p.Plane.ControlPlane.GetAPIServer().Path} {
		if *path, err = p.line.Tie(*path); err != nil {
			return err
		}
	}
	return nil
}

func (p *Group) startPlane() error {
	if _, err := p.Plane.Start(); err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	return nil
}

// Stop ends the processes and removes their data.
func (p *Group) Stop() error {
	err := errors.Join(p.collector.Stop(), p.stopPlane())
	if p.line != nil {
		err = errors.Join(err, p.line.Close())
	}
	return errors.Join(err, os.RemoveAll(p.dir))
}

func (p *Group) stopPlane() error {
	if p.Plane.Config == nil {
		return nil // upstream has stopped what it began, and panics if asked again
	}
	err := p.Plane.Stop()
	if err != nil && !UsesExistingCluster(p.Plane) {
		// Upstream gives up before the processes if it cannot remove CRDs or certificates.
		err = errors.Join(err, p.Plane.ControlPlane.Stop())
	}
	return err
}

// UsesExistingCluster reports whether the environment starts no servers of its own.
func UsesExistingCluster(plane *upstream.Environment) bool {
	return ptr.Deref(plane.UseExistingCluster, strings.EqualFold(os.Getenv("USE_EXISTING_CLUSTER"), "true"))
}
