// Package v1 is the API that the manual's code speaks of.
package v1

import "github.com/quietwatch/quietwatch/internal/testing/testapi"

type (
	Bucket  = testapi.Widget
	Monitor = testapi.Gadget

	Cluster struct {
		testapi.Cluster
		Status struct{ InstanceIDs []string }
	}
)
