// Package promoted has struct literals that only Go 1.27 and later compile.
package promoted
