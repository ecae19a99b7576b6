package v1

type ObjectMeta struct{ Generation int64 }

type ConfigMap struct{ ObjectMeta }

type Secret struct{ ObjectMeta }
