package main

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/quietwatch/quietwatch/examples/flags/api/v1"
)

const dnsPrefix = "dns."

// A view renders one part of the Cluster. It must read no more than its controller's rule watches.
type view func(*v1.Cluster) string

func dnsFlags(cluster *v1.Cluster) string {
	var lines []string
	for flag, value := range cluster.Spec.Flags {
		if strings.HasPrefix(flag, dnsPrefix) {
			lines = append(lines, fmt.Sprintf("%q: %q\n", flag, value))
		}
	}
	return sorted(lines)
}

func banner(cluster *v1.Cluster) string { return cluster.Spec.Banner }

// conditions leaves out order and timestamps, because ConditionChanged does not wake for them.
func conditions(cluster *v1.Cluster) string {
	var lines []string
	for _, c := range cluster.Status.Conditions {
		lines = append(lines, fmt.Sprintf("%s=%s %s %q\n", c.Type, c.Status, c.Reason, c.Message))
	}
	return sorted(lines)
}

func sorted(lines []string) string {
	slices.Sort(lines)
	return strings.Join(lines, "")
}
