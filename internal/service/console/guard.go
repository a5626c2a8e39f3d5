package console

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// The page may load its own files and nothing else, and Trusted Types keep its scripts from making markup of a string.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard refuses what the console's own page would never ask.
func guard(allowedHosts []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")

		host, site := hostName(r.Host), r.Header.Get("Sec-Fetch-Site")
		switch {
		case !hostAllowed(host, allowedHosts):
			http.Error(w, fmt.Sprintf("The console does not answer to the name %q. If it is yours, add it to --allowed-hosts.", host),
				http.StatusForbidden)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			header.Set("Allow", "GET, HEAD")
			http.Error(w, "The console is read-only.", http.StatusMethodNotAllowed)
		case strings.HasPrefix(r.URL.Path, "/api/") && (site == "cross-site" || site == "same-site"):
			// Another site could not read the answer, but could keep the console busy reading the log.
			http.Error(w, "Only the console's own page may ask this.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func hostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

// hostAllowed stops DNS rebinding, in which a web page points a name of its own at the
// console. That needs a name, so any address is safe.
func hostAllowed(host string, allowed []string) bool {
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" {
		return true
	}
	return slices.ContainsFunc(allowed, func(name string) bool { return hostName(name) == host })
}
