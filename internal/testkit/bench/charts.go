package main

import (
	"embed"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// skeleton has the files of generated charts, with CHART for the chart's name.
//
//go:embed all:chart
var skeleton embed.FS

var versionLine = regexp.MustCompile(`(?m)^version:.*$`)

// chart is the source of one release, which has the same name.
type chart struct {
	name  string
	files hub.Files
	// needsPassword is true if the chart takes the write-only value.
	needsPassword bool
	// edit returns the files that change with each generation, Chart.yaml aside. It may be nil.
	edit func(generation int) hub.Files
}

// version returns a generation's chart version. None is a prefix of another.
func version(generation int) string { return fmt.Sprintf("100.0.%d", 1000+generation) }

// at returns the chart's files in a generation.
func (c chart) at(generation int) hub.Files {
	files := maps.Clone(c.files)
	files["Chart.yaml"] = versionLine.ReplaceAllString(files["Chart.yaml"], "version: "+version(generation))
	if c.edit != nil {
		maps.Copy(files, c.edit(generation))
	}
	return files
}

// newChart returns a chart of four objects and the named extra templates. Each feature is ten lines of values.
func newChart(name string, features int, extras ...string) chart {
	c := chart{name: name, files: hub.Files{
		"Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: 0.0.0\nappVersion: 1.0.0\n", name),
	}}
	c.add("values.yaml", "values.yaml")
	for _, file := range []string{"_helpers.tpl", "NOTES.txt", "configmap.yaml", "deployment.yaml", "service.yaml", "serviceaccount.yaml"} {
		c.add("templates/"+file, "templates/"+file)
	}
	for _, extra := range extras {
		c.add("extras/"+extra+".yaml", "templates/"+extra+".yaml")
		c.needsPassword = c.needsPassword || extra == "secret"
	}
	for i := range features {
		c.files["values.yaml"] += fmt.Sprintf(`  # How %[1]s reaches its backend number %[2]d.
  feature%[2]d:
    enabled: %[3]t
    endpoint: http://%[1]s-backend-%[2]d:8080
    # Covers all the attempts.
    timeout: %[4]ds
    retries:
      attempts: 3
      backoff: exponential
    tags: [%[1]s, tier-%[4]d]
`, name, i, i%3 == 0, 5+i%7)
	}
	return c
}

func (c chart) add(from, to string) {
	data, err := skeleton.ReadFile("chart/" + from)
	if err != nil {
		panic(err)
	}
	c.files[to] = strings.ReplaceAll(string(data), "CHART", c.name)
}

// generate returns charts of 4 to 8 objects and 190 to 490 lines of values.
// A third have a Secret with a write-only value, and half have a schema.
func generate(n int) []chart {
	charts := make([]chart, n)
	for i := range charts {
		var extras []string
		for j, extra := range []string{"ingress", "secret", "budget", "role"} {
			if i%(j+2) == 1 {
				extras = append(extras, extra)
			}
		}
		charts[i] = newChart(fmt.Sprintf("app%03d", i), 15+(i*7+15)%31, extras...)
		if i%4 < 2 {
			charts[i].add("values.schema.json", "values.schema.json")
		}
	}
	return charts
}

// linesChart has a ConfigMap of n lines, of which each generation edits one in a hundred.
func linesChart(n int) chart {
	c := newChart("lines", 3, "lines")
	c.edit = func(generation int) hub.Files {
		var text strings.Builder
		for i := range n {
			value := i * 7919 % 10000
			if i%100 == 50 {
				value += generation
			}
			fmt.Fprintf(&text, "key%05d=%d\n", i, value)
		}
		return hub.Files{"lines.txt": text.String()}
	}
	return c
}

// objectsChart has n objects, all of which change with each generation.
func objectsChart(n int) chart {
	c := newChart("objects", 3, "shards")
	c.files["values.yaml"] += fmt.Sprintf("shards: %d\n", n-4)
	return c
}
