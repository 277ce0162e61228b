package remote

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Chart returns a chart's archive.
func (f *Fetcher) Chart(c Chart) (Blob, error) {
	run, lifetime := c.fromRepository, mutable
	if isExact(c.Version) {
		lifetime = released
	}
	if strings.HasPrefix(c.Repository, "oci://") {
		if run = c.fromRegistry; c.Digest != "" {
			lifetime = forever
		}
	}
	key := request{kind: "chart", address: c.Repository, name: c.Name, version: c.Version + "@" + c.Digest, plainHTTP: c.PlainHTTP, auth: c.Auth.sum()}
	got, err := f.get(key, lifetime, run)
	return got.Blob, err
}

func isExact(version string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v"))
	return err == nil
}

// choice finds the version that Helm would take: the one that is spelled as wanted, or else the highest in the range.
type choice struct {
	wanted string
	// within is nil if wanted is no range.
	within *semver.Constraints
	best   *semver.Version
	exact  bool
}

func newChoice(wanted string) *choice {
	within, _ := semver.NewConstraint(cmp.Or(wanted, "*"))
	return &choice{wanted: wanted, within: within}
}

// prefers reports whether a version is the best so far.
func (c *choice) prefers(version string) bool {
	if c.exact {
		return false
	}
	if c.exact = version == c.wanted && version != ""; c.exact {
		return true
	}
	v, err := semver.NewVersion(version)
	if err != nil || c.within == nil || !c.within.Check(v) || c.best != nil && !v.GreaterThan(c.best) {
		return false
	}
	c.best = v
	return true
}

func (c *choice) missing(host string) error {
	return failf("%s has no such chart of version %.100q; check the name and the version", host, cmp.Or(c.wanted, "*"))
}

func (c Chart) fromRepository(ctx context.Context, via route, held item) (item, error) {
	base, err := parseWeb(c.Repository)
	if err != nil {
		return item{}, err
	}
	if via, err = via.login(base, c.Auth); err != nil {
		return item{}, err
	}
	index := base.JoinPath("index.yaml")
	return via.open(ctx, index, "the index", maxIndexBytes, held, func(body io.Reader) (item, error) {
		var chosen release
		choice := newChoice(c.Version)
		err := readIndex(body, c.Name, func(r release) bool {
			if len(r.URLs) > 0 && choice.prefers(r.Version) {
				chosen = r
			}
			return !choice.exact
		})
		want := "sha256:" + strings.ToLower(strings.TrimPrefix(chosen.Digest, "sha256:"))
		switch {
		case err != nil:
			return item{}, err
		case chosen.URLs == nil:
			return item{}, choice.missing(base.Host)
		case want == held.Digest:
			return held, nil
		}
		u, err := index.Parse(chosen.URLs[0])
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "oci":
			return item{}, failure("the index has no valid URL for the chart; have the repository corrected")
		case u.Scheme == "oci": // the repository has moved its charts to a registry
			return Chart{Repository: u.String(), Version: chosen.Version, PlainHTTP: c.PlainHTTP}.fromRegistry(ctx, via, held)
		case !strings.Contains(chosen.URLs[0], "//"): // as Helm does, for a repository whose token is in its query
			u.RawQuery = cmp.Or(u.RawQuery, base.RawQuery)
		}
		via.archive = true
		got, err := via.download(ctx, u, "the chart", maxChartBytes, item{})
		if err == nil && chosen.Digest != "" && got.Digest != want {
			return item{}, failure("the chart does not have the digest that the index gives; have the repository corrected, or use another version")
		}
		return got, err
	})
}
