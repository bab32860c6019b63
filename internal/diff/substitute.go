package diff

import "slices"

// Opaque stands for a live value that was changed where a secret used to be. It is valid base64,
// so that it can also stand in a Secret.
const Opaque = "SGVsbWJvdE9wYXF1ZVZhbHVl"

// Substitute returns live as it would be had public been deployed instead of real. The two are one
// manifest, rendered with stand-ins and with the real secrets. The result depends on the secrets
// only in whether live still holds them. Fields that neither manifest sets pass through.
func Substitute(live, real, public Object) Object {
	out := make(Object, len(live))
	for key, value := range live {
		_, inReal := real[key]
		if _, inPublic := public[key]; inPublic {
			out[key] = substitute(value, real[key], public[key])
		} else if !inReal {
			out[key] = value
		}
	}
	// A key that comes from a secret has another name among the stand-ins.
	lost := slices.ContainsFunc(keysOnlyIn(real, public), func(key string) bool { return !Holds(live[key], real[key]) })
	for key, value := range public {
		if _, inReal := real[key]; lost && !inReal {
			out[key] = Opaque
			continue
		}
		// What only the stand-ins render, or what the server dropped as empty, was never there to lose.
		if IsZero(real[key]) && IsZero(live[key]) && !Equal(real[key], value) {
			out[key] = value
		}
	}
	return out
}

func substitute(live, real, public any) any {
	if Equal(real, public) {
		return live
	}
	switch live := live.(type) {
	case Object:
		real, isMap := real.(Object)
		if public, ok := public.(Object); ok && isMap {
			return Substitute(live, real, public)
		}
	case []any:
		if list, ok := substituteList(live, items(real), items(public)); ok {
			return list
		}
	}
	if Holds(live, real) {
		return public
	}
	return Opaque
}

func substituteList(live, real, public []any) ([]any, bool) {
	if len(real) == 0 || len(public) == 0 {
		return nil, false
	}
	realNames, publicNames := byName(real), byName(public)
	if realNames != nil && publicNames != nil {
		return substituteNamed(live, real, public, realNames, publicNames), true
	}
	if len(real) != len(public) {
		return nil, false
	}
	// Items may have moved, so each is recognised by its content and not by its position.
	out := make([]any, len(live))
	for i, item := range live {
		out[i] = Opaque
		if j := origin(real, item, i); j >= 0 && Holds(item, real[j]) {
			out[i] = substitute(item, real[j], public[j])
		}
	}
	return out, true
}

func substituteNamed(live, real, public []any, realNames, publicNames map[string]int) []any {
	twins, paired := map[int]int{}, map[int]bool{}
	for i, item := range real {
		j, found := publicNames[nameOf(item)]
		if !found && len(real) == len(public) { // a name that comes from a secret is in the same place in both renders
			_, shared := realNames[nameOf(public[i])]
			j, found = i, !shared
		}
		if found {
			twins[i], paired[j] = j, true
		}
	}
	out := make([]any, 0, len(live))
	for _, item := range live {
		if i, inReal := realNames[nameOf(item)]; !inReal {
			out = append(out, item)
		} else if j, found := twins[i]; found {
			out = append(out, substitute(item, real[i], public[j]))
		}
	}
	for j, item := range public {
		if !paired[j] {
			out = slices.Insert(out, min(j, len(out)), item)
		}
	}
	return out
}

// CountOpaque returns how many values of an object are Opaque.
func CountOpaque(v any) (count int) {
	for _, item := range items(v) {
		count += CountOpaque(item)
	}
	fields, _ := v.(Object)
	for _, value := range fields {
		count += CountOpaque(value)
	}
	if text, _ := v.(string); text == Opaque {
		count++
	}
	return count
}
