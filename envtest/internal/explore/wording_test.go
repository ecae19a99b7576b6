package explore

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAReportNamesTheConditionAndTheFaultOfEachDifference(t *testing.T) {
	placeOf := func(steps ...string) place { return place(separator + strings.Join(steps, separator)) }
	inCondition := placeOf("status", "conditions", element+"Failed", "reason")
	inList := placeOf("spec", "env", element+"PASSWORD", "value")
	at := func(p place) difference {
		d := difference{sort: changed, condition: p.condition()}
		d.Path, d.Kind.Kind, d.Object.Name = p.path(), "App", "web"
		return d
	}
	var r Report
	r.add(Divergence{differences: []difference{at(inCondition)}, faults: []*plannedFault{{name: "first"}}})
	r.add(Divergence{differences: []difference{at(inCondition), at(inList)}, faults: []*plannedFault{{name: "second"}}})

	NewWithT(t).Expect(r.Divergences[0].String()).To(And(
		ContainSubstring("status.conditions[*].reason of App web, in the condition Failed, has another value"),
		ContainSubstring(`with some of the faults, such as "second", spec.env[*].value of App web has another value`),
		Not(ContainSubstring("PASSWORD"))))
}
