package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"path"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/object"
)

const (
	pageSize    = 500
	pageTimeout = 5 * time.Minute
	readTimeout = 30 * time.Second

	acceptJSON     = "application/json"
	acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
)

// api makes raw requests, so that objects go from the wire to their compact
// form without passing through maps.
type api struct{ client rest.Interface }

func (r Resource) groupVersionPath() string {
	if r.Group == "" {
		return path.Join("api", r.Version)
	}
	return path.Join("apis", r.Group, r.Version)
}

func (s Scope) path() string {
	if s.Namespace == "" {
		return path.Join(s.Resource.groupVersionPath(), s.Resource.Resource)
	}
	return path.Join(s.Resource.groupVersionPath(), "namespaces", s.Namespace, s.Resource.Resource)
}

func (a api) request(urlPath, accept string, query url.Values) *rest.Request {
	request := a.client.Get().AbsPath(urlPath).SetHeader("Accept", accept)
	for name := range query {
		request.Param(name, query.Get(name))
	}
	return request
}

func (a api) read(ctx context.Context, timeout time.Duration, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func (a api) get(ctx context.Context, urlPath string) ([]byte, error) {
	return a.read(ctx, readTimeout, a.request(urlPath, acceptJSON, nil))
}

func (a api) metadata(ctx context.Context, urlPath string) (*metav1.PartialObjectMetadata, error) {
	body, err := a.read(ctx, readTimeout, a.request(urlPath, acceptMetadata, nil))
	if err != nil {
		return nil, err
	}
	var meta metav1.PartialObjectMetadata
	return &meta, json.Unmarshal(body, &meta)
}

// list reads every page, at exactly the given version or else the newest, and
// returns the list's version.
func (a api) list(ctx context.Context, scope Scope, t *object.Type, at string, each func(*object.Object)) (string, error) {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	if at != "" {
		query.Set("resourceVersion", at)
		query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	}
	for {
		body, err := a.read(ctx, pageTimeout, a.request(scope.path(), acceptJSON, query))
		if err != nil {
			return "", err
		}
		var page struct {
			Metadata *metav1.ListMeta  `json:"metadata"`
			Kind     string            `json:"kind"`
			Items    []json.RawMessage `json:"items"`
		}
		// An answer that is not a list must not pass for an empty one.
		if err := json.Unmarshal(body, &page); err != nil || page.Metadata == nil || page.Kind == "Status" {
			return "", errors.New("the server's answer is not a complete list")
		}
		for _, item := range page.Items {
			o, err := object.Decode(t, item)
			if err != nil {
				return "", err
			}
			each(o)
		}
		if page.Metadata.Continue == "" {
			return page.Metadata.ResourceVersion, nil
		}
		query = url.Values{"limit": query["limit"], "continue": {page.Metadata.Continue}}
	}
}

// event is a change, or a bookmark if it has no object.
type event struct {
	object  *object.Object
	removed bool
	version string
	// endsList marks the bookmark after the initial events of a streaming list.
	endsList bool
}

var (
	// errDisconnected is a watch that was cut off rather than ended.
	errDisconnected = errors.New("the connection to the API server was lost")
	errNoWatch      = errors.New("the server's answer is not a watch")
)

// events is an open watch.
type events struct {
	t       *object.Type
	decoder *json.Decoder
	close   func()
}

// watch opens a watch that the server ends after the given time.
func (a api) watch(ctx context.Context, scope Scope, t *object.Type, lifetime time.Duration, query url.Values) (*events, error) {
	query.Set("watch", "true")
	query.Set("allowWatchBookmarks", "true")
	query.Set("timeoutSeconds", strconv.Itoa(int(lifetime.Seconds())))
	ctx, cancel := context.WithTimeout(ctx, lifetime+readTimeout)
	body, err := a.request(scope.path(), acceptJSON, query).Stream(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	return &events{t: t, decoder: json.NewDecoder(body), close: func() {
		cancel()
		_ = body.Close()
	}}, nil
}

// next returns io.EOF when the server ends the watch.
func (w *events) next() (event, error) {
	var raw struct {
		Type   apiwatch.EventType `json:"type"`
		Object json.RawMessage    `json:"object"`
	}
	var syntax *json.SyntaxError
	switch err := w.decoder.Decode(&raw); {
	case errors.Is(err, io.EOF):
		return event{}, io.EOF
	case errors.As(err, &syntax):
		return event{}, errNoWatch
	case err != nil:
		return event{}, errDisconnected
	}
	switch raw.Type {
	case apiwatch.Added, apiwatch.Modified, apiwatch.Deleted:
		o, err := object.Decode(w.t, raw.Object)
		if err != nil {
			return event{}, err
		}
		return event{object: o, removed: raw.Type == apiwatch.Deleted, version: o.ResourceVersion}, nil
	case apiwatch.Bookmark:
		var meta metav1.PartialObjectMetadata
		err := json.Unmarshal(raw.Object, &meta)
		return event{version: meta.ResourceVersion, endsList: meta.Annotations[metav1.InitialEventsAnnotationKey] == "true"}, err
	case apiwatch.Error:
		var status apierrors.StatusError
		if err := json.Unmarshal(raw.Object, &status.ErrStatus); err != nil {
			return event{}, err
		}
		return event{}, &status
	default:
		return event{}, errNoWatch
	}
}

// historyLost reports whether the server cannot serve the version that was asked for.
func historyLost(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// explain adds the remedy to an error, and takes out what would differ between
// two attempts, since the text goes into a status.
func explain(err error, scope Scope) error {
	var (
		netErr *net.OpError
		urlErr *url.Error
	)
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; grant that permission", err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the server no longer serves %s; install its definition again, or take it out of spec.collections", scope.Resource)
	case apierrors.IsServiceUnavailable(err):
		return fmt.Errorf("the API %s is unavailable: %w", scope.Resource.GroupVersion(), err)
	case errors.As(err, &netErr):
		return fmt.Errorf("cannot reach the API server: %w", netErr.Err)
	case errors.As(err, &urlErr):
		return fmt.Errorf("cannot reach the API server: %w", urlErr.Err)
	default:
		return err
	}
}
