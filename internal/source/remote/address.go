package remote

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Policy says what may be fetched.
type Policy struct {
	Off bool
	// AllowedHosts may be reached although their addresses are not public.
	// Each is a name or an IP address, with or without a port, or a CIDR range.
	AllowedHosts []string
}

// Validate reports an allowed host that could never match.
func (p Policy) Validate() error {
	for _, entry := range p.AllowedHosts {
		host, port := splitEntry(entry)
		_, badPort := strconv.ParseUint(port, 10, 16)
		if _, isRange := rangeOf(host); !isRange && (host == "" || strings.ContainsAny(host, "/:*@ ")) || port != "" && badPort != nil {
			return fmt.Errorf("--allowed-remote-hosts has %q; give a host, a host:port, an IP address or a CIDR range", entry)
		}
	}
	return nil
}

// check says whether a host may be reached at an address, which is invalid if it is not known.
// The trusted host is treated as one more allowed host.
func (p Policy) check(trusted, host, port string, ip netip.Addr) error {
	ip = ip.Unmap().WithZone("")
	if isPublic(ip) || slices.ContainsFunc(append([]string{trusted}, p.AllowedHosts...), func(entry string) bool {
		name, only := splitEntry(entry)
		within, _ := rangeOf(name)
		return name != "" && (only == "" || only == port) && (plainHost(name) == plainHost(host) || within.Contains(ip))
	}) {
		return nil
	}
	return failf("%s has no public address; to fetch from it, list it in --allowed-remote-hosts", host)
}

func splitEntry(entry string) (host, port string) {
	if host, port, err := net.SplitHostPort(entry); err == nil {
		return host, port
	}
	return strings.Trim(entry, "[]"), ""
}

// rangeOf takes an IP address for a range of one.
func rangeOf(text string) (netip.Prefix, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()), true
	}
	within, err := netip.ParsePrefix(text)
	return within, err == nil
}

func plainHost(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func isPublic(ip netip.Addr) bool {
	in := func(ranges ...string) bool {
		return slices.ContainsFunc(ranges, func(r string) bool { return netip.MustParsePrefix(r).Contains(ip) })
	}
	switch b := ip.As16(); {
	case in("64:ff9b::/96"): // NAT64
		return isPublic(netip.AddrFrom4([4]byte(b[12:])))
	case in("2002::/16"): // 6to4
		return isPublic(netip.AddrFrom4([4]byte(b[2:6])))
	case ip.Is6():
		return in("2000::/3") && !in("2001::/23", "2001:db8::/32", "3fff::/20")
	}
	// The last is where Azure's nodes reach their host.
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !in("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24",
		"198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4", "168.63.129.16/32")
}
