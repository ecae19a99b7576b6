// Command quiet shows what a program links by importing predicates alone.
package main

import (
	"fmt"

	"github.com/quietwatch/quietwatch/predicates"
)

func main() {
	fmt.Println(predicates.GenerationChanged())
}
