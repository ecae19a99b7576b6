package pacing

import "github.com/quietwatch/quietwatch/internal/pace"

// Overrides lets users tune controllers without changing the program. It implements flag.Value and pflag.Value. The
// zero value is ready to use, and overrides nothing. Fill it with flag.Var or [Overrides.Set], and pass the same
// pointer to the WithOverrides of each controller.
//
// An entry looks like ec2.instance.driftInterval=30m. The part before the last dot of the key is a controller's name,
// or a pattern with *. The part after it is the name of a [Policy] field, in any letter case. If several entries set
// the same field, an exact name wins, then the longest pattern, then the latest entry. If an entry matches no
// controller, the manager fails to start.
//
// An override of the workers wins over the builder's WithOptions. A pattern's backoff does not apply to a controller
// that has its own rate limiter.
type Overrides pace.Overrides

// Set adds entries, which are separated by commas or line breaks. To use an environment variable, pass its value, which
// may be empty. Call Set before you build the controllers.
//
// The value "never" turns off driftInterval, debounce or jitter. For burst or minInterval it turns damping off. For
// pollInterval or minPollInterval it means that only an event ends a wait.
//
// If any entry is invalid, Set returns an error and adds none of them. It refuses an unknown setting, a negative
// number, a duration with no unit, a count outside 1 to 100,000, a minimum above its maximum, an entry of more than 512
// bytes, and a value of more than 64 KiB.
func (o *Overrides) Set(value string) error { return (*pace.Overrides)(o).Set(value) }

// String returns the entries in the format that Set accepts.
func (o *Overrides) String() string { return (*pace.Overrides)(o).String() }

// Type returns the name of the flag's value in pflag's usage text.
func (*Overrides) Type() string { return "controller.setting=value" }
