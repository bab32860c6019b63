package diff

import (
	"maps"
	"slices"
	"strings"
)

// Resolver returns a line with the stand-ins in it replaced by the values that they stand for, as far
// as those are known. whole says that the line was nothing but one stand-in.
type Resolver func(line string) (real string, whole bool)

// Recognise settles, where it can, whether the masked fields of c.New will change. A stand-in always
// differs from a live value; but if the live value is what the stand-in stands for, nothing changes.
// Where neither that nor a record tells, the mask is marked Doubtful. live is the object that c.Before
// was made from.
func (c Comparison) Recognise(live Object, resolve Resolver) Comparison {
	if len(c.New.Masks) == 0 || c.Before == nil {
		return c
	}
	c.New.Masks = maps.Clone(c.New.Masks)
	r := recogniser{masks: c.New.Masks, resolve: resolve, unrecorded: c.Unrecorded}
	c.Before = r.walk("", c.Before, live, c.New.Object).(Object)
	return c
}

type recogniser struct {
	masks      Masks
	resolve    Resolver
	unrecorded bool
}

func (r recogniser) walk(at shape, before, live, want any) any {
	switch before := before.(type) {
	case nil:
		return nil
	case Object:
		out := maps.Clone(before)
		wanted, _ := want.(Object)
		for key, inner := range wanted {
			liveKey := key
			if _, masked := r.masks[at.ofKey(key)]; masked && before[key] == nil {
				if liveKey, _ = r.resolve(key); before[liveKey] != nil {
					out[key] = before[liveKey]
					delete(out, liveKey)
				}
			}
			if out[key] != nil {
				out[key] = r.walk(at.key(key), out[key], child(live, liveKey), inner)
			}
		}
		return out
	case []any:
		out := slices.Clone(before)
		for i, item := range before {
			if wanted := sameItem(items(want), before, i); wanted != nil {
				out[i] = r.walk(at.item(wanted), item, sameItem(items(live), before, i), wanted)
			}
		}
		return out
	}
	if want == nil || !isScalar(want) {
		return before
	}
	return r.scalar(at, before, live, want)
}

// sameItem returns the item of another version of a list that corresponds to list[at], or nil.
func sameItem(other, list []any, at int) any {
	if name := nameOf(list[at]); name != "" {
		if i := slices.IndexFunc(other, func(item any) bool { return nameOf(item) == name }); i >= 0 {
			return other[i]
		}
	} else if len(other) == len(list) {
		return other[at]
	}
	return nil
}

func (r recogniser) scalar(at shape, before, live, want any) any {
	liveText, _ := live.(string)
	fromRecord := before != Opaque && !Equal(before, live)
	lines := linesOf(want)
	real := slices.Clone(lines)
	for i, line := range lines {
		mask, masked := r.masks[at.ofLine(line)]
		if !masked {
			continue
		}
		var whole bool
		real[i], whole = r.resolve(line)
		recorded := slices.Contains(linesOf(before), line)
		switch text, isText := before.(string); {
		case real[i] != line && hasLines(liveText, real[i]):
			mask.Doubtful = false
			if isText && !recorded && strings.Contains(text, "\n") {
				before = strings.TrimSuffix(strings.Replace("\n"+text+"\n", "\n"+real[i]+"\n", "\n"+line+"\n", 1)[1:], "\n")
			}
		case whole && mask.Doubtful:
			mask.Doubtful, mask.Moves = false, true
		case !recorded:
			mask.Doubtful = r.unrecorded && !fromRecord && !whole
		}
		r.masks[at.ofLine(line)] = mask
	}
	if !slices.Equal(real, lines) && strings.Join(real, "\n") == liveText {
		return want
	}
	return before
}

func hasLines(text, lines string) bool { return strings.Contains("\n"+text+"\n", "\n"+lines+"\n") }
