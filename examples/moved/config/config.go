// Package config holds the manifests of the moved example.
package config

import _ "embed"

// CRD is the definition of Site.
//
//go:embed crd/moved.quietwatch.dev_sites.yaml
var CRD []byte
