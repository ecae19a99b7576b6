package intercept

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// Resources asks the discovery API what it serves in a group's version. That needs no permission.
func Resources(ctx context.Context, c cluster.Cluster, version schema.GroupVersion) ([]metav1.APIResource, error) {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(c.GetConfig(), c.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	// The discovery client's own method takes no context before client-go v0.37.
	root, resources := "/apis", &metav1.APIResourceList{}
	if version.Group == "" {
		root = "/api"
	}
	err = d.RESTClient().Get().AbsPath(root, version.Group, version.Version).Do(ctx).Into(resources)
	return resources.APIResources, err
}
