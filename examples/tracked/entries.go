package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

func describeSecret(secret *corev1.Secret) string { return describe(secret.UID, secret.Data) }

func describeConfigMap(configMap *corev1.ConfigMap) string {
	// With a digest, an Inventory that finds its own output, or two that find each other's, would never settle.
	if rendered(configMap) {
		return "rendered"
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return describe(configMap.UID, data)
}

// describe gives the keys and a digest, never a value. The digest is keyed by the object's UID, so the output alone is
// not enough to test a guessed password.
func describe(uid types.UID, data map[string][]byte) string {
	digest := hmac.New(sha256.New, []byte(uid))
	digest.Write(fmt.Appendf(nil, "%q", data)) // fmt prints a map in key order
	return fmt.Sprintf("keys=%s digest=%x", strings.Join(slices.Sorted(maps.Keys(data)), ","), digest.Sum(nil)[:16])
}

// table is sorted, so that the same sources give the same text and a second reconcile writes nothing.
func table(entries map[string]string) string {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(&out, "%s %s\n", name, entries[name])
	}
	return out.String()
}
