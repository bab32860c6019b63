package adopt

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/OWNER/helmbot/internal/config"
)

// A localChart is an installable chart in the repository.
type localChart struct {
	Name, Version, Type string
	// dir is the path from the repository's root.
	dir string
}

// findCharts passes over subcharts, libraries and the directories that hold other people's or test files.
func (d *Draft) findCharts() ([]localChart, error) {
	var found []localChart
	err := fs.WalkDir(os.DirFS(d.Config.Root), ".", func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case dir != "." && strings.HasPrefix(entry.Name(), "."), slices.Contains([]string{"node_modules", "vendor", "testdata"}, entry.Name()):
			return fs.SkipDir
		case !d.exists(path.Join(dir, "Chart.yaml")):
			return nil
		}
		chart := localChart{dir: dir}
		data, err := d.Config.ReadFile(path.Join(dir, "Chart.yaml"), config.MaxFileSize)
		if err != nil || yaml.Unmarshal(data, &chart) != nil || chart.Name == "" {
			d.note("%s: passed over, because its Chart.yaml cannot be read", dir)
		} else if chart.Type != "library" {
			found = append(found, chart)
		}
		return fs.SkipDir
	})
	return found, err
}
