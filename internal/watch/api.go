package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	"backflow.dev/backflow/internal/memory"
	"backflow.dev/backflow/internal/object"
)

const (
	pageSize    = 500
	maxPageSize = 5000
	// maxPageBytes keeps the pages of large objects from growing.
	maxPageBytes = 8 << 20
	pageTimeout  = 5 * time.Minute
	readTimeout  = 30 * time.Second

	acceptJSON         = "application/json"
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// api makes raw requests, so that objects go from the wire to their compact
// form without passing through maps.
type api struct {
	client rest.Interface
	// heap is what a list may bring the process's heap to.
	heap int64
}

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

// version returns a scope's present resourceVersion. A list that names none is a consistent read.
func (a api) version(ctx context.Context, scope Scope) (string, error) {
	return a.listVersion(ctx, scope, url.Values{"limit": {"1"}})
}

func (a api) listVersion(ctx context.Context, scope Scope, query url.Values) (string, error) {
	body, err := a.read(ctx, readTimeout, a.request(scope.path(), acceptMetadataList, query))
	if err != nil {
		return "", err
	}
	var list metav1.PartialObjectMetadataList
	if json.Unmarshal(body, &list) != nil || list.ResourceVersion == "" {
		return "", fmt.Errorf("the server's list of %s has no resourceVersion", scope.Resource)
	}
	return list.ResourceVersion, nil
}

// listing narrows a list. The zero value asks for the present state of all objects.
type listing struct {
	// at is the exact version to read.
	at string
	// name is that of the only object.
	name string
	// brief asks for no more than the objects' metadata.
	brief bool
}

// list reads every page, and returns the list's version.
func (a api) list(ctx context.Context, scope Scope, t *object.Type, l listing, each func(*object.Object)) (string, error) {
	query, accept := url.Values{"limit": {strconv.Itoa(pageSize)}}, acceptJSON
	if l.at != "" {
		query.Set("resourceVersion", l.at)
		query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	}
	if l.name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector("metadata.name", l.name).String())
	}
	if l.brief {
		accept = acceptMetadataList
	}
	decoder, guard := object.NewDecoder(t), memory.Guard{Heap: a.heap}
	for objects, bytes := 0, 0; ; {
		body, err := a.read(ctx, pageTimeout, a.request(scope.path(), accept, query))
		if err != nil {
			return "", err
		}
		if !guard.Admits(int64(len(body))) {
			return "", errNoMemory
		}
		page, err := decoder.Page(body)
		if err != nil {
			return "", err
		}
		if l.at != "" && page.Version != l.at {
			return "", errInexact
		}
		for _, o := range page.Objects {
			each(o)
		}
		if page.Continue == "" {
			return page.Version, nil
		}
		objects, bytes = objects+len(page.Objects), bytes+len(body)
		query.Set("limit", strconv.Itoa(nextPageSize(objects, bytes)))
		query.Set("continue", page.Continue)
		query.Del("resourceVersion")
		query.Del("resourceVersionMatch")
	}
}

// nextPageSize grows with what a list has brought so far. For each page the server
// counts all that remain, so with pages of one size its work would be quadratic.
func nextPageSize(objects, bytes int) int {
	fitting := maxPageBytes / max(1, bytes/max(1, objects))
	return max(pageSize, min(objects/4, fitting, maxPageSize))
}

// historyLost reports whether the server cannot serve the version that was asked for.
func historyLost(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// errInexact is the answer of a server that ignores which version it is asked for, as an aggregated one may.
var errInexact = errors.New("the server does not list at an earlier version")

// noHistory reports whether it is no use to ask for a version again.
func noHistory(err error) bool {
	return historyLost(err) || errors.Is(err, errInexact) || errors.Is(err, errNoMemory) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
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
