package journeys

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/OWNER/helmbot/internal/testkit/hub"
)

// actions are what people do in a script. Each makes its event the latest; see TestJourneys.
//
//	seed BRANCH [PATH=FILE]...                 commit the usual repository, with files of the script
//	commit BRANCH PATH=FILE...                 commit files of the script; an empty FILE deletes, and SUBMODULE makes one
//	edit BRANCH PATH OLD NEW                   commit a replacement
//	open BRANCH [fork|draft|by=LOGIN|into=BASE]...
//	review PR LOGIN STATE
//	protect ruleset|classic COUNT [OWNER]      require approvals, and a code owner's, for a merge
//	retract                                    delete the latest comment
//	rename OWNER/NAME                          rename the repository
//	say PR LOGIN TEXT                          \n and \r are line ends, and HEAD is the head's commit
//	rewrite PR MARKER OLD NEW                  edit one of the bot's comments
//	amend TEXT                                 edit the latest comment
//	rewind BRANCH, retarget PR BASE, merge PR METHOD, close PR, enqueue PR, trigger EVENT BRANCH
func actions() map[string]func(*script, []string) (hub.Event, error) {
	return map[string]func(*script, []string) (hub.Event, error){
		"seed": func(s *script, args []string) (hub.Event, error) {
			files, err := s.shop()
			if err != nil {
				return hub.Event{}, err
			}
			return s.commit(args[0], files, args[1:])
		},
		"commit":  func(s *script, args []string) (hub.Event, error) { return s.commit(args[0], hub.Files{}, args[1:]) },
		"edit":    (*script).edit,
		"open":    (*script).open,
		"say":     (*script).say,
		"rewrite": (*script).rewrite,
		"amend": func(s *script, args []string) (hub.Event, error) {
			comments := s.State().Comments
			return s.EditComment(comments[len(comments)-1].ID, args[0])
		},
		"review": func(s *script, args []string) (hub.Event, error) {
			return s.events[""], s.Review(number(args[0]), args[1], args[2])
		},
		"protect": quiet(func(s *script, args []string) {
			s.SetRules(hub.Rules{Ruleset: args[0] == "ruleset", Approvals: number(args[1]), Owner: strings.Join(args[2:], "")})
		}),
		"retract": quiet(func(s *script, _ []string) {
			comments := s.State().Comments
			s.DeleteComment(comments[len(comments)-1].ID)
		}),
		"rename":   quiet(func(s *script, args []string) { s.Repository = args[0] }),
		"retarget": func(s *script, args []string) (hub.Event, error) { return s.Retarget(number(args[0]), args[1]) },
		"merge":    func(s *script, args []string) (hub.Event, error) { return s.Merge(number(args[0]), args[1]) },
		"rewind":   func(s *script, args []string) (hub.Event, error) { return s.Rewind(args[0]) },
		"close":    func(s *script, args []string) (hub.Event, error) { return s.ClosePull(number(args[0])) },
		"enqueue":  func(s *script, args []string) (hub.Event, error) { return s.Enqueue(number(args[0])) },
		"trigger":  func(s *script, args []string) (hub.Event, error) { return s.Trigger(args[0], args[1]) },
	}
}

// quiet is an action for which GitHub starts no workflow, so that the latest event stays.
func quiet(do func(*script, []string)) func(*script, []string) (hub.Event, error) {
	return func(s *script, args []string) (hub.Event, error) {
		do(s, args)
		return s.events[""], nil
	}
}

func (s *script) act(name string, args []string) error {
	event, err := actions()[name](s, args)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events[""] = event
	return err
}

func (s *script) commit(branch string, files hub.Files, specs []string) (hub.Event, error) {
	for _, spec := range specs {
		path, source, _ := strings.Cut(spec, "=")
		if files[path] = ""; source == "" {
			continue
		}
		if source == "SUBMODULE" {
			files[path] = hub.Submodule
			continue
		}
		data, err := os.ReadFile(s.ts.MkAbs(source))
		if err != nil {
			return hub.Event{}, err
		}
		files[path] = strings.ReplaceAll(string(data), "NAMESPACE", s.name)
	}
	return s.Commit(branch, "Change", files)
}

func unescape(text string) string { return strings.NewReplacer(`\n`, "\n", `\r`, "\r").Replace(text) }

func replace(text, old, with string) (string, error) {
	if !strings.Contains(text, unescape(old)) {
		return "", fmt.Errorf("%q is not in:\n%s", old, text)
	}
	return strings.Replace(text, unescape(old), unescape(with), 1), nil
}

func (s *script) edit(args []string) (hub.Event, error) {
	text, err := s.File(args[0], args[1])
	if err == nil {
		text, err = replace(text, args[2], args[3])
	}
	if err != nil {
		return hub.Event{}, err
	}
	return s.Commit(args[0], "Change", hub.Files{args[1]: text})
}

func (s *script) open(args []string) (hub.Event, error) {
	p := hub.Pull{Author: "author", Branch: args[0], Fork: slices.Contains(args, "fork"), Draft: slices.Contains(args, "draft")}
	for _, arg := range args[1:] {
		if login, ok := strings.CutPrefix(arg, "by="); ok {
			p.Author = login
		}
		if base, ok := strings.CutPrefix(arg, "into="); ok {
			p.Base = base
		}
	}
	return s.Open(p)
}

func (s *script) say(args []string) (hub.Event, error) {
	text := unescape(args[2])
	for _, p := range s.State().Pulls {
		if p.Number == number(args[0]) {
			text = strings.NewReplacer("HEAD7", p.Head[:7], "HEAD", p.Head).Replace(text)
		}
	}
	return s.Comment(number(args[0]), args[1], text)
}

func (s *script) rewrite(args []string) (hub.Event, error) {
	found := s.written(number(args[0]), args[1])
	if len(found) != 1 {
		return hub.Event{}, fmt.Errorf("%d comments match", len(found))
	}
	text, err := replace(found[0].Body, args[2], args[3])
	if err != nil {
		return hub.Event{}, err
	}
	return s.EditComment(found[0].ID, text)
}
