package testapi

import (
	"embed"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

//go:embed crd/*.yaml
var manifests embed.FS

// CRDs returns the definitions of this package's kinds. Each call makes new ones, which the caller may change.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	files, err := manifests.ReadDir("crd")
	utilruntime.Must(err)
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(files))
	for i, file := range files {
		manifest, err := manifests.ReadFile("crd/" + file.Name())
		utilruntime.Must(err)
		utilruntime.Must(yaml.Unmarshal(manifest, &crds[i]))
	}
	return crds
}
