package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	oras "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const (
	chartLayer       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	maxManifestBytes = 4 << 20
)

func (c Chart) fromRegistry(ctx context.Context, via route, held item) (item, error) {
	repo, err := oras.NewRepository(path.Join(strings.TrimPrefix(c.Repository, "oci://"), c.Name))
	if err != nil {
		return item{}, failure("the address is not that of a chart in a registry; write it as oci://host/path, in lower case")
	}
	server := &url.URL{Scheme: "https", Host: repo.Reference.Host()}
	if repo.PlainHTTP = c.PlainHTTP; c.PlainHTTP {
		server.Scheme = "http"
	}
	if via, err = via.login(server, c.Auth); err != nil {
		return item{}, err
	}
	via.authorization = "" // a registry says how it wants to be logged in to
	login, err := c.Auth.login(server.Host)
	if err != nil {
		return item{}, err
	}
	repo.Client = &auth.Client{Client: via.client(), Cache: auth.NewCache(), Credential: auth.StaticCredential(server.Host, login)}
	got, err := c.pull(ctx, repo, held)
	answer, answered := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case err == nil:
		return got, nil
	case errors.Is(err, errdef.ErrNotFound) || answered && answer.StatusCode == http.StatusNotFound:
		err = newChoice(cmp.Or(c.Digest, c.Version)).missing(server.Host)
	case answered:
		err = refusal(server.Host, "the chart", answer.StatusCode)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		err = refusal(server.Host, "the chart", http.StatusUnauthorized)
	case errors.Is(err, errdef.ErrInvalidReference):
		err = failf("%.100q is not a version, a range, a tag or a digest; correct it", cmp.Or(c.Digest, c.Version))
	case errors.Is(err, content.ErrMismatchedDigest):
		err = failf("what %s sent does not have its digest; have the chart pushed again", server.Host)
	case strings.Contains(err.Error(), "bearer realm"): // oras has no error value for it
		err = failf("%s names a token server that has no TLS or no public address; have the registry name it by an https URL with a host name", server.Host)
	}
	return item{}, explain(server.Host, err)
}

func (c Chart) pull(ctx context.Context, repo *oras.Repository, held item) (item, error) {
	reference, err := c.reference(ctx, repo)
	if err != nil {
		return item{}, err
	}
	if held.Revision != "" { // unlike a GET, this does not count against Docker Hub's limit on pulls
		if now, err := repo.Resolve(ctx, reference); err != nil || now.Digest.String() == held.Revision {
			return held, err
		}
	}
	described, body, err := repo.FetchReference(ctx, reference)
	if err != nil {
		return item{}, err
	}
	defer body.Close()
	if described.Size > maxManifestBytes {
		return item{}, tooLarge("the chart's manifest", maxManifestBytes)
	}
	text, err := content.ReadAll(body, described)
	if err != nil {
		return item{}, err
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(text, &manifest) != nil || len(manifest.Layers) == 0 {
		return item{}, failure("what the registry has there is not a chart; check the address")
	}
	// Flux takes the first layer, whatever its type.
	layer := manifest.Layers[max(0, slices.IndexFunc(manifest.Layers, func(l ocispec.Descriptor) bool { return l.MediaType == chartLayer }))]
	if err := layer.Digest.Validate(); err != nil {
		return item{}, err
	}
	if layer.Size > maxChartBytes {
		return item{}, tooLarge("the chart", maxChartBytes)
	}
	archive, err := content.FetchAll(ctx, repo.Blobs(), layer)
	return item{Blob: Blob{Content: archive, Digest: digest.FromBytes(archive).String(), Revision: described.Digest.String()}}, err
}

// reference returns a digest or a tag. A tag cannot hold a plus, so Helm writes an underscore.
func (c Chart) reference(ctx context.Context, repo *oras.Repository) (string, error) {
	choice := newChoice(c.Version)
	if c.Digest != "" || isExact(c.Version) || choice.within == nil {
		return cmp.Or(c.Digest, strings.ReplaceAll(c.Version, "+", "_")), nil
	}
	var chosen string
	err := repo.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			if choice.prefers(strings.ReplaceAll(tag, "_", "+")) {
				chosen = tag
			}
		}
		return nil
	})
	if err == nil && chosen == "" {
		err = errdef.ErrNotFound
	}
	return chosen, err
}
