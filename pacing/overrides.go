package pacing

import "github.com/quietwatch/quietwatch/internal/pace"

// Overrides tunes controllers from outside the program. It is a flag.Value and a pflag.Value, and its zero value
// works. Give the same one to the WithOverrides of each controller.
//
// An entry reads ec2.instance.driftInterval=30m: a controller's name or a pattern with *, then, after the last
// dot, a field of [Policy]. The exact name comes first, then the longest pattern, then the latest entry. An entry
// that matches no controller stops the manager's start.
type Overrides pace.Overrides

// Set adds entries, separated by commas or line breaks. "never" turns an interval or burst off.
// For an environment variable, pass its value, empty or not.
//
// If an entry is refused, none is added. Set must come before the controllers are built.
func (o *Overrides) Set(value string) error { return (*pace.Overrides)(o).Set(value) }

// String returns the entries, as Set reads them.
func (o *Overrides) String() string { return (*pace.Overrides)(o).String() }

// Type names the flag's value in pflag's usage text.
func (*Overrides) Type() string { return "controller.setting=value" }
