package cluster

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// processesUsing returns the /proc folders of the processes that have a path
// below dir among their arguments.
func processesUsing(t *testing.T, dir string) []string {
	t.Helper()
	all, err := filepath.Glob("/proc/[0-9]*")
	check(t, err)
	return slices.DeleteFunc(all, func(process string) bool {
		args, _ := os.ReadFile(process + "/cmdline")
		return !strings.Contains(string(args), dir+"/")
	})
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	owner := exec.CommandContext(t.Context(), self, "owner")
	owner.Stderr = os.Stderr
	_, err = owner.StdinPipe()
	check(t, err)
	stdout, err := owner.StdoutPipe()
	check(t, err)
	check(t, owner.Start())
	dir, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	dir = strings.TrimSpace(dir)
	if got := processesUsing(t, dir); len(got) < 3 {
		t.Fatalf("got %v, want at least etcd, kube-apiserver and the operator", got)
	}

	check(t, owner.Process.Kill())
	_ = owner.Wait()

	eventually(t, "its processes are gone", func() bool { return len(processesUsing(t, dir)) == 0 })
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("the cluster's folder: got %v, want it gone", err)
	}
}

func TestServersListenOnLoopbackOnly(t *testing.T) {
	listening := listeningSockets(t)
	var found []netip.Addr
	for _, process := range processesUsing(t, shared.dir) {
		files, err := filepath.Glob(process + "/fd/*")
		check(t, err)
		for _, file := range files {
			target, _ := os.Readlink(file)
			if address, ok := listening[target]; ok {
				found = append(found, address)
			}
		}
	}
	if len(found) != 3 || slices.ContainsFunc(found, func(a netip.Addr) bool { return !a.IsLoopback() }) {
		t.Errorf("got %v, want loopback for the API and for etcd's clients and peers", found)
	}
}

// listeningSockets maps what a descriptor links to, to the socket's address.
func listeningSockets(t *testing.T) map[string]netip.Addr {
	t.Helper()
	const local, state, inode, listen = 1, 3, 9, "0A"
	tables, err := filepath.Glob("/proc/net/tcp*")
	check(t, err)
	sockets := map[string]netip.Addr{}
	for _, path := range tables {
		table, err := os.ReadFile(path)
		check(t, err)
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			if fields[state] != listen {
				continue
			}
			host, _, _ := strings.Cut(fields[local], ":")
			ip, err := hex.DecodeString(host)
			check(t, err)
			for word := range slices.Chunk(ip, 4) {
				binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
			}
			sockets["socket:["+fields[inode]+"]"], _ = netip.AddrFromSlice(ip)
		}
	}
	return sockets
}
