package predicates_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/quietwatch/quietwatch/predicates"
)

// manualEdits gives meaning to the headings of the tables in docs/predicates.md. Each heading stands for
// one or more updates.
var manualEdits = map[string][][]edit{
	"spec":                {on(resize, flag("dns.cache", "off"), step)},
	"data, no generation": {on(revalue)},
	"label":               {on(relabel)},
	"annotation":          {on(annotate)},
	"owner":               {on(adopt)},
	"status":              {on(heartbeat)},
	"condition":           {on(unready)},
	"status emptied":      {on(wipeStatus)},
	"noise":               {on(), on(manage), on(retype), on(restamp), on(reorder)},
	"lifecycle":           {on(recreate), on(terminate), on(finalize), on(request), on(resync)},
}

// manualTable returns the cells of the first table under a heading.
func manualTable(t *testing.T, heading string) (rows [][]string) {
	page, err := os.ReadFile("../docs/predicates.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## "+heading+"\n")
	_, table, _ := strings.Cut(section, "\n|")
	table, _, _ = strings.Cut(table, "\n\n")
	for line := range strings.Lines(table) {
		var cells []string
		for cell := range strings.SplitSeq(strings.Trim(line, "|\n"), "|") {
			cells = append(cells, strings.Trim(cell, " `"))
		}
		rows = append(rows, cells)
	}
	if len(rows) < 3 {
		t.Fatalf("no table under %q", heading)
	}
	return rows
}

func holdTable(t *testing.T, heading string, forms map[string]form, rules map[string]Change) {
	rows := manualTable(t, heading)
	if len(rows)-2 != len(rules) {
		t.Fatalf("%d rows for %d rules", len(rows)-2, len(rules))
	}
	for _, row := range rows[2:] {
		rule, known := rules[row[0]]
		if !known || len(row) != len(rows[0]) {
			t.Fatalf("cannot read the row %q", row)
		}
		formsOfRule := forms
		if rule.Validate(untyped(newWidget())) != nil { // Its function takes a Widget.
			formsOfRule = map[string]form{"typed": typed}
		}
		for i, cell := range row[1:] {
			column := rows[0][i+1]
			if len(manualEdits[column]) == 0 || cell != "wakes" && cell != "-" {
				t.Fatalf("cannot read %q under %q", cell, column)
			}
			for _, edits := range manualEdits[column] {
				hold(t, formsOfRule, []verdict{{row[0] + "/" + column, rule, edits, cell == "wakes"}})
			}
		}
	}
}

func TestTheManualsTablesAreTrue(t *testing.T) {
	rules := map[string]Change{}
	for _, rule := range []Change{
		DesiredStateChanged(), AnythingChanged(), GenerationChanged(), StatusChanged(), ConditionChanged("Ready"),
		LabelChanged(), AnnotationChanged(), PathChanged("spec.size"), LifecycleOnly(),
	} {
		rules[rule.String()] = rule
	}
	holdTable(t, "Metadata-only objects", map[string]form{"metadata-only": metadataOnly}, rules)

	rules[`FeatureFlagChanged(flagsOf, "dns.*")`] = FeatureFlagChanged(flagsOf, "dns.*")
	rules["FieldChanged(sizeOf)"] = FieldChanged(sizeOf)
	holdTable(t, "What wakes each rule", wholeForms, rules)
}
