// Command operator stands for someone else's operator. make test-install builds it outside the checkout.
package main

import (
	"log"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/quietwatch/quietwatch/builder"
)

func main() {
	ctrl.SetLogger(zap.New())
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), builder.Instrument(ctrl.Options{}))
	if err != nil {
		log.Fatal(err)
	}
	if err := setUp(mgr); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
