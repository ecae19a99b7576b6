// Package cloud is a small, unreliable cloud of buckets, and its client. It stands in for your provider and its SDK.
//
// It keeps everything in memory, and has no authentication: serve it on loopback only.
package cloud
