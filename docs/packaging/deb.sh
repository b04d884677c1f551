#!/bin/sh
# Packs a binary that was built for this machine as a Debian package. It needs no root.
# Usage, from the top of the repository: docs/packaging/deb.sh BINARY VERSION DIRECTORY
set -eu
binary=$1 version=$2 out=$3
here=docs/packaging
architecture=$(dpkg --print-architecture)

umask 022
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"

install -D "$binary" "$root/usr/bin/punt"
install -D -m 644 $here/punt.service "$root/lib/systemd/system/punt.service"
install -D -m 644 $here/punt.env "$root/etc/default/punt"
install -d "$root/etc/punt"
install -D -m 644 LICENSE "$root/usr/share/doc/punt/copyright"
install -m 644 docs/*.md "$root/usr/share/doc/punt"
install -D -m 644 -t "$root/usr/share/doc/punt/monitoring" docs/monitoring/alerts.yml docs/monitoring/dashboard.json
for pair in bash:bash-completion/completions/punt zsh:zsh/vendor-completions/_punt fish:fish/vendor_completions.d/punt.fish; do
	file=$root/usr/share/${pair#*:}
	mkdir -p "$(dirname "$file")"
	"$binary" completion "${pair%%:*}" >"$file"
done

size=$(du -sk "$root" | cut -f1)
install -D -t "$root/DEBIAN" $here/debian/postinst $here/debian/prerm
install -m 644 $here/debian/conffiles "$root/DEBIAN"
sed "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@SIZE@/$size/" $here/debian/control >"$root/DEBIAN/control"
mkdir -p "$out"
dpkg-deb --root-owner-group --build "$root" "$out/punt_${version}_$architecture.deb"
