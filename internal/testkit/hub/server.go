package hub

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"
)

const apiPrefix = "/api/v3"

// Fault is a way in which a request can go wrong. The zero Fault is none.
type Fault string

// The faults. With those named After, the request takes effect and only its answer is lost.
const (
	BadGateway      Fault = "502"
	BadGatewayAfter Fault = "502-after"
	PrimaryLimit    Fault = "403-primary"
	SecondaryLimit  Fault = "403-secondary"
	TooManyRequests Fault = "429"
	Drop            Fault = "drop"
	DropAfter       Fault = "drop-after"
)

// Faults lists every Fault.
func Faults() []Fault {
	return []Fault{BadGateway, BadGatewayAfter, PrimaryLimit, SecondaryLimit, TooManyRequests, Drop, DropAfter}
}

// Interceptor is called before each request is served. It may use the Hub, to stage a race.
type Interceptor func(*http.Request) Fault

// Intercept sets the interceptor; nil removes it.
func (h *Hub) Intercept(f Interceptor) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = f
}

// Exchange is a request and the answer that the stand-in made for it.
type Exchange struct {
	Request     *http.Request
	RequestBody []byte
	Fault       Fault
	// Answer is nil when the fault struck first.
	Answer *httptest.ResponseRecorder
}

// IsAPI tells requests to the API from those of git.
func IsAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }

// Exchanges returns every exchange so far, in order.
func (h *Hub) Exchanges() []Exchange {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.exchanges)
}

func handler(h *Hub) http.Handler {
	served := routes()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		h.mu.Lock()
		intercept := h.intercept
		h.mu.Unlock()
		x := Exchange{Request: r, RequestBody: body}
		if intercept != nil {
			x.Fault = intercept(r)
		}
		if x.Fault == "" || x.Fault == BadGatewayAfter || x.Fault == DropAfter {
			x.Answer = httptest.NewRecorder()
			dispatch(h, served, x.Answer, r)
		}
		h.mu.Lock()
		h.exchanges = append(h.exchanges, x)
		h.mu.Unlock()
		x.send(w)
	})
}

func dispatch(h *Hub, served []route, w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == GraphQLPath {
		serveAPI(h, w, r, route{scope: "pull-requests", serve: call.protection})
		return
	}
	for _, route := range served {
		if Match(strings.Replace(route.pattern, "{owner}/{repo}", h.Repository, 1), r) {
			serveAPI(h, w, r, route)
			return
		}
	}
	if strings.HasPrefix(r.URL.Path, "/"+h.Repository+"/") {
		serveGit(h, w, r)
		return
	}
	http.FileServer(http.Dir(h.PublicDir())).ServeHTTP(w, r)
}

// Match reports whether a request is for one of Routes, and then sets its path values. Some of
// GitHub's paths overlap in ways that one ServeMux rejects.
func Match(pattern string, r *http.Request) (matched bool) {
	method, path, _ := strings.Cut(pattern, " ")
	mux := http.NewServeMux()
	mux.HandleFunc(method+" "+apiPrefix+path, func(http.ResponseWriter, *http.Request) { matched = true })
	mux.ServeHTTP(httptest.NewRecorder(), r)
	return matched
}

func (x Exchange) send(w http.ResponseWriter) {
	switch x.Fault {
	case BadGateway, BadGatewayAfter:
		http.Error(w, "<html>Bad Gateway</html>", http.StatusBadGateway)
	case PrimaryLimit:
		w.Header().Set("X-Ratelimit-Remaining", "0")
		w.Header().Set("X-Ratelimit-Reset", strconv.FormatInt(time.Now().Unix(), 10))
		problem(http.StatusForbidden, "API rate limit exceeded for installation.").write(w)
	case SecondaryLimit:
		w.Header().Set("Retry-After", "1")
		problem(http.StatusForbidden, "You have exceeded a secondary rate limit.").write(w)
	case TooManyRequests:
		w.Header().Set("Retry-After", "1")
		problem(http.StatusTooManyRequests, "Too many requests.").write(w)
	case Drop, DropAfter:
		// Part of an answer first: Go's client repeats by itself a read on which nothing came back.
		w.Header().Set("Content-Length", "2")
		_, _ = io.WriteString(w, "{")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	default:
		maps.Copy(w.Header(), x.Answer.Header())
		w.WriteHeader(x.Answer.Code)
		_, _ = w.Write(x.Answer.Body.Bytes())
	}
}

// answer is a route's response.
type answer struct {
	code int
	body string
	// next is the address of the next page.
	next string
}

func problem(code int, message string) answer {
	return answer{code: code, body: fmt.Sprintf(`{"message": %q, "documentation_url": "https://docs.github.com/rest"}`, message)}
}

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	if a.next != "" {
		w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="next"`, a.next))
	}
	w.WriteHeader(a.code)
	_, _ = io.WriteString(w, a.body)
}

// call is a request by a known caller.
type call struct {
	*http.Request
	hub   *Hub
	login string
}

// number returns a numeric part of the path; zero, which nothing has, if it is not a number.
func (c call) number(name string) int {
	n, _ := strconv.Atoi(c.PathValue(name))
	return n
}

func serveAPI(h *Hub, w http.ResponseWriter, r *http.Request, route route) {
	h.mu.Lock()
	defer h.mu.Unlock()
	login, denied := authorize(h, r, route.scope)
	if denied != nil {
		denied.write(w)
		return
	}
	route.serve(call{r, h, login}).write(w)
}

// one answers with a template.
func one[T any](h *Hub, code int, template string, item T) answer {
	body, err := render(h, template, item)
	if err != nil {
		return problem(http.StatusInternalServerError, err.Error())
	}
	return answer{code: code, body: body}
}

// page answers with the requested page of the items that keep selects.
func page[T any](c call, template string, items []T, keep func(T) bool) answer {
	items = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
	query := c.URL.Query()
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil {
		size = 30
	}
	size = min(max(size, 1), 100)
	number, _ := strconv.Atoi(query.Get("page"))
	number = max(number, 1)

	var bodies []string
	for _, item := range items[min((number-1)*size, len(items)):min(number*size, len(items))] {
		a := one(c.hub, http.StatusOK, template, item)
		if a.code != http.StatusOK {
			return a
		}
		bodies = append(bodies, a.body)
	}
	a := answer{code: http.StatusOK, body: "[" + strings.Join(bodies, ",") + "]"}
	if number*size < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		a.next = c.hub.URL + c.URL.Path + "?" + query.Encode()
	}
	return a
}
