module example.com/old

go 1.21

require (
	k8s.io/api v0.29.0
	sigs.k8s.io/controller-runtime v0.17.0
)

replace (
	k8s.io/api => ./shapes/api
	sigs.k8s.io/controller-runtime => ./shapes/controller-runtime
)
