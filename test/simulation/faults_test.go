package simulation

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/quietwatch/quietwatch/external"
)

// Time passes in two sizes of step, so all that the library times is either new or older than the lag.
const (
	moment       = time.Second // before each turn
	visibleAfter = 4 * time.Minute
	lag          = 5 * time.Minute
	long         = 6 * time.Minute // until a poll, or the end of a hang
)

// delay is how long a call takes.
type delay int

const (
	prompt  delay = iota
	stalls        // for one turn of the other replica
	hangs         // past the lag
	overdue       // it has hung for that long, and goes on when the other replica is idle
)

// call is something that the operator asks of the API server or of the cloud.
type call string

const (
	cachedRead  call = "a cached read"
	liveRead    call = "a live read"
	patch       call = "a write of metadata"
	patchRecord call = "a write of the record in the status"
	patchStatus call = "a write of other conditions"
	create      call = "Create"
	find        call = "Find"
	observe     call = "Observe"
	update      call = "Update"
	remove      call = "Delete"
	poll        call = "a drift poll" // stands for the time in which a settled operator does nothing
)

// fault is what happens to a call, or just before it. The zero value is none.
type fault struct {
	name                  string
	before, after         delay // before and after the call takes effect
	noEffect, fails, dies bool
	lingers               bool                            // a Create takes effect long after it has failed
	reply                 func(id string) (string, error) // of a Create that fails
	behind                int                             // a cached read is so many versions old
	happens               func(*world)                    // the call itself may then have a fault too
}

var (
	errTimeout = context.DeadlineExceeded
	errRefused = external.Rejected(errors.New("too many requests"))

	failure     = &fault{name: "a failure of", noEffect: true, fails: true}
	lostReply   = &fault{name: "a lost reply to", fails: true}
	lateEffect  = &fault{name: "a hang before the effect of", before: hangs}
	lateReply   = &fault{name: "a hang after the effect of", after: hangs}
	outage      = &fault{name: "a hang and a failure of", before: hangs, noEffect: true, fails: true}
	lateAndLost = &fault{name: "a hang and a lost reply to", before: hangs, fails: true}
	crash       = &fault{name: "a crash after", dies: true}
	stall       = &fault{name: "a stall before the effect of", before: stalls}

	rejection = &fault{name: "a rejection of", noEffect: true, fails: true, reply: func(string) (string, error) {
		return "", errRefused
	}}
	idAndError = &fault{name: "an id beside an error of", fails: true, reply: func(id string) (string, error) {
		return id, errTimeout
	}}
	joinedRejection = &fault{name: "a timeout and a rejection of", fails: true, reply: func(string) (string, error) {
		return "", errors.Join(errTimeout, errRefused)
	}}

	lingering = &fault{name: "a timeout, and an effect much later, of", lingers: true, fails: true}
	landing   = &fault{name: "the effect of that Create before", happens: (*world).land}

	loss        = &fault{name: "the loss of the annotations before", happens: (*world).loseAnnotations}
	replacement = &fault{name: "the loss of the annotations and the finalizer before", happens: (*world).replace}
	unseenLoss  = &fault{
		name: "a restart without the annotations before", happens: (*world).loseAnnotations, dies: true,
	}
	unseenReplacement = &fault{
		name: "a restart without the annotations and the finalizer before", happens: (*world).replace, dies: true,
	}

	deletion      = &fault{name: "the object's deletion before", happens: (*world).deleteObject}
	vanishing     = &fault{name: "the resource's vanishing before", happens: (*world).vanish}
	secondReplica = &fault{name: "a second replica before", happens: (*world).addReplica, before: stalls}
)

// menu says which faults each call can meet.
type menu map[call][]*fault

// mainFaults has each kind of fault, at the calls where it bears on the resource.
var mainFaults = menu{
	poll:        {deletion, vanishing, loss, unseenReplacement},
	cachedRead:  {deletion},
	liveRead:    {failure, lateReply},
	patch:       {failure, lostReply, lateReply, crash},
	patchRecord: {failure, lostReply, crash},
	patchStatus: {failure},
	find:        {failure, lateReply, vanishing, landing},
	observe:     {failure, lateReply},
	update:      {failure},
	remove:      {failure, lostReply, lateEffect},
	create:      {failure, lostReply, lateEffect, crash, rejection, secondReplica, lingering, loss, unseenLoss},
}

// allFaults leaves out a fault only where it would do the same as at a neighbouring call. The cloud's calls cannot
// notice a deletion, nor the API server's a vanishing. A crash after a read is one after the write before it.
var allFaults = menu{
	poll:        {crash, deletion, vanishing, secondReplica, loss, replacement, unseenLoss, unseenReplacement},
	cachedRead:  {crash, deletion, secondReplica, loss, replacement},
	liveRead:    {failure, lateEffect, lateReply, deletion, loss},
	patch:       {failure, lostReply, lateEffect, lateReply, outage, crash, deletion, secondReplica, stall, loss},
	patchRecord: {failure, lostReply, lateEffect, lateReply, outage, crash, deletion, secondReplica, stall, replacement},
	patchStatus: {failure, lostReply, lateEffect, deletion},
	find:        {failure, lateEffect, lateReply, vanishing, landing},
	observe:     {failure, lateEffect, lateReply, vanishing},
	update:      {failure, lostReply, lateEffect, vanishing},
	remove:      {failure, lostReply, lateEffect, lateReply, crash, vanishing, secondReplica, stall},
	create: {
		failure, lostReply, lateEffect, lateReply, outage, lateAndLost, crash, rejection, idAndError, joinedRejection,
		vanishing, secondReplica, stall, lingering, landing, loss, replacement, unseenLoss, unseenReplacement,
	},
}

// faultsOf returns all that can happen to a replica's call, in the world as it is.
func (r *replica) faultsOf(m menu, c call) []*fault {
	w := r.world
	faults := slices.DeleteFunc(slices.Clone(m[c]), func(f *fault) bool {
		switch f {
		case deletion:
			return w.object() == nil || w.object().DeletionTimestamp != nil
		case vanishing: // With a Guard, making it again is the user's job.
			return len(w.resources) == 0 || w.guardOnly
		case landing:
			return len(w.lingering) == 0
		case loss, unseenLoss:
			return w.object() == nil || len(w.object().Annotations) == 0
		case replacement, unseenReplacement:
			return w.object() == nil || len(w.object().Finalizers) == 0
		case secondReplica:
			return len(w.replicas) > 1
		}
		return f == stall && len(w.replicas) == 1
	})
	for behind := 1; c == cachedRead && behind < len(w.versions)-r.cached; behind++ {
		faults = append(faults, &fault{name: strconv.Itoa(behind) + " versions missing from", behind: behind})
	}
	return faults
}
