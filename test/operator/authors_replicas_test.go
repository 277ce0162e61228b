package operator_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"backflow.dev/backflow/test/scenario"
)

// valueAuthors returns the author of each value that a commit after since gave to a ConfigMap.
func valueAuthors(s *scenario.Scenario, since string) map[string]string {
	authors, author := map[string]string{}, ""
	for line := range strings.SplitSeq(s.RunGit("log", "--patch", "--unified=0", "--format=by %an", since+"..main"), "\n") {
		if name, ok := strings.CutPrefix(line, "by "); ok {
			author = name
		} else if value, ok := strings.CutPrefix(line, "+  value: "); ok {
			authors[value] = author
		}
	}
	return authors
}

// checkAuthors waits for each value to be committed, by its writer or else by
// the committer. It returns how many have their writer.
func checkAuthors(s *scenario.Scenario, since string, writers map[string]string) (right int) {
	s.T.Helper()
	s.Eventually(func() error {
		if n := len(s.Subjects(since)); n < len(writers) {
			return fmt.Errorf("%d of %d edits are committed", n, len(writers))
		}
		return nil
	})
	authors := valueAuthors(s, since)
	for value, writer := range writers {
		switch author := authors[value]; author {
		case writer:
			right++
		case "Backflow":
		default:
			s.T.Errorf("%s wrote %s, but its author is %q", writer, value, author)
		}
	}
	return right
}

// crowd is some users who share some ConfigMaps.
type crowd struct {
	*scenario.Scenario
	names   []string
	users   []*scenario.Scenario
	objects []string
}

// each has all users act at once.
func (c crowd) each(act func(i int, user client.Client) error) {
	c.T.Helper()
	errs := make([]error, len(c.users))
	var users sync.WaitGroup
	for i, user := range c.users {
		users.Go(func() { errs[i] = act(i, user.Client) })
	}
	users.Wait()
	c.Must(errors.Join(errs...))
}

// race has each user make so many edits, among dry runs of a neighbour's edits
// and writes that change nothing. It returns the writer of each value.
func (c crowd) race(edits int) map[string]string {
	seed := rand.Uint64()
	c.T.Logf("seed %d", seed)
	writers, objects := map[string]string{}, map[string]string{}
	valueOf := func(user, n int) string { return fmt.Sprintf("%s-%d", c.names[user%len(c.names)], n) }
	random := rand.New(rand.NewPCG(seed, 0))
	for n := range edits {
		for i, name := range c.names {
			writers[valueOf(i, n)], objects[valueOf(i, n)] = name, c.objects[random.IntN(len(c.objects))]
		}
	}
	c.each(func(i int, user client.Client) (err error) {
		patch := func(value, body string, options ...client.PatchOption) error {
			return user.Patch(c.T.Context(), c.Ref(objects[value]), client.RawPatch(types.MergePatchType, []byte(body)), options...)
		}
		setting := func(value string) string { return fmt.Sprintf(`{"data":{"value":%q}}`, value) }
		for n := 0; n < edits && err == nil; n++ {
			own, other := valueOf(i, n), valueOf(i+1, n)
			if n%2 == 0 {
				err = patch(other, setting(other), client.DryRunAll)
			} else {
				err = patch(other, "{}")
			}
			err = errors.Join(err, patch(own, setting(own)))
		}
		return err
	})
	return writers
}

// contend has all users send the very same update, which one of them wins. It returns the writer of each value.
func (c crowd) contend(rounds int) map[string]string {
	var mu sync.Mutex
	writers := map[string]string{}
	for n := range rounds {
		value, object := fmt.Sprint("same-", n), c.Get(c.objects[0])
		object.Object["data"] = map[string]any{"value": value}
		c.each(func(i int, user client.Client) error {
			if err := user.Update(c.T.Context(), object.DeepCopy()); apierrors.IsConflict(err) {
				return nil
			} else if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			writers[value] = c.names[i]
			return nil
		})
	}
	return writers
}

func TestAuthorsOnTwoReplicas(t *testing.T) {
	s := private(t)
	c := crowd{Scenario: s, names: []string{"alice", "bob", "carol", "dave", "erin"}}
	for _, name := range c.names {
		c.users = append(c.users, s.AsUser(name))
	}
	for _, name := range []string{"a", "b", "c"} {
		s.ConfigMap(name, "first")
		c.objects = append(c.objects, "ConfigMap/"+name)
	}
	service := s.NewService()
	args := []string{"--leader-elect", "--webhook-url", service.URL}
	leader, leaderAddress := s.RunWebhook(args...)
	s.Mirror("", "")
	standby, standbyAddress := s.RunWebhook(args...)
	service.Route(standbyAddress)
	s.WaitReviewed("ConfigMap/a", standby)
	service.Route(leaderAddress, standbyAddress)

	since := s.Head()
	right := checkAuthors(s, since, c.race(200))
	const reviews = "backflow_reviews_total"
	byLeader, byStandby := s.Total(reviews, nil, leader), s.Total(reviews, nil, standby)
	t.Logf("%d of 1000 edits have their author; the leader took %v reviews, and the standby %v", right, byLeader, byStandby)
	if right < 990 || byLeader < 100 || byStandby < 100 {
		t.Error("want 990 or more, from reviews that both replicas shared")
	}
	equal(t, "edits counted as named", s.Total("backflow_attributions_total", map[string]string{"outcome": "named"}, leader), float64(right))

	since = s.Head()
	t.Logf("%d of 30 contended edits have their author", checkAuthors(s, since, c.contend(30)))

	t.Log("A webhook that hangs blocks no write")
	service.Route()
	equal(t, "author", authorsOf(s, 1, func() { c.users[0].SetValue("a", "unseen") }), []string{committer})
	equal(t, "trailers", s.RunGit("log", "-1", "--format=%(trailers:key=Backflow-Author,key=Backflow-Field-Manager,separator=%x2C)", "main"),
		"Backflow-Author: unknown,Backflow-Field-Manager: scenario")

	t.Log("The next leader knows the author of a deletion that the last one could not push")
	service.Route(leaderAddress)
	equal(t, "author", authorsOf(s, 1, func() {
		defer s.FailGit()()
		c.users[1].Delete("ConfigMap/c")
		s.Must(leader.Stop())
	}), []string{"bob <bob@noreply.invalid>"})

	t.Log("A replica that dies is given up, and authors are named again")
	third, _ := s.RunWebhook(args...)
	third.Kill()
	service.Route(standbyAddress)
	n := 0
	s.Eventually(func() error {
		n++
		if got := authorsOf(s, 1, func() { c.users[2].SetValue("a", fmt.Sprint("try-", n)) }); got[0] != "carol <carol@noreply.invalid>" {
			return fmt.Errorf("the author is %s", got[0])
		}
		if !strings.Contains(standby.Logs(), "Giving up on another replica") {
			return errors.New("the dead replica is still expected")
		}
		return nil
	})

	t.Log("Nor does a dead webhook block a write")
	standby.Kill()
	service.Route(standbyAddress)
	c.users[3].SetValue("a", "alone")
}
