# shellcheck shell=bash
# Sourced by action.yml. Sets the step's output "binary" to the release binary of the action's ref,
# or, where there is none, to one built from the action's own source.
set -euo pipefail

# Nothing that this step starts may see the job's deploy secrets.
for secret in $(compgen -e HELMBOT_SECRET_ || true); do unset "$secret"; done

fail() {
  echo "::error title=helmbot::$1"
  exit 1
}

home="$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-}"
dir=$(mktemp -d "${RUNNER_TEMP//\\//}/helmbot.XXXXXX")
os=$(tr '[:upper:]' '[:lower:]' <<<"$RUNNER_OS")
program=helmbot format=tar.gz
case $os in
  macos) os=darwin ;;
  windows) program=helmbot.exe format=zip ;;
esac
case $RUNNER_ARCH in
  X64) arch=amd64 ;;
  X86) arch=386 ;;
  *) arch=$(tr '[:upper:]' '[:lower:]' <<<"$RUNNER_ARCH") ;;
esac

# Prints the release tag that the ref stands for: itself, or the one on the same commit as a moving
# tag such as v1, or as a pinned commit.
release_tag() {
  local release='^v[0-9]+[.][0-9]+[.][0-9]+'
  if [[ -z ${ACTION_REPOSITORY:-} || -z ${ACTION_REF:-} ]]; then
    return
  elif [[ $ACTION_REF =~ $release ]]; then
    echo "$ACTION_REF"
    return
  fi
  { GIT_TERMINAL_PROMPT=0 git -C "$dir" ls-remote --tags --sort=version:refname "$home" 2>/dev/null || true; } |
    awk -v ref="$ACTION_REF" -v release="$release" '
      { sub("^refs/tags/", "", $2); sub("\\^[{][}]$", "", $2); commit[$2] = $1; tags[NR] = $2 }
      END {
        wanted = (ref in commit) ? commit[ref] : ref
        for (i = NR; i > 0; i--) if (tags[i] ~ release && commit[tags[i]] == wanted) { print tags[i]; exit }
      }'
}

download() {
  curl --fail --silent --show-error --location --retry 3 --connect-timeout 20 \
    --output "$dir/$1" "$home/releases/download/$tag/$1"
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

tag=$(release_tag)
asset="helmbot_${tag#v}_${os}_${arch}.$format"
if [[ -n $tag ]] && download "$asset"; then
  download checksums.txt || fail "Release $tag has no checksums.txt, so $asset cannot be checked."
  wanted=$(awk -v asset="$asset" '$2 == asset { print $1 }' "$dir/checksums.txt")
  [[ $(sha256 <"$dir/$asset") == "$wanted" ]] || fail "$asset does not match its checksum in release $tag."
  if [[ $format == zip ]]; then
    (cd "$dir" && unzip -q "$asset" "$program")
  else
    (cd "$dir" && tar -xzf "$asset" "$program")
  fi
  echo "Using $asset."
else
  command -v go >/dev/null ||
    fail "There is no release binary for this ref and no Go to build one. Use a release tag, or run actions/setup-go first."
  echo "There is no release binary for this ref; building from source."
  version=${tag#v}
  CGO_ENABLED=0 GOWORK=off GOTOOLCHAIN=auto go -C "$ACTION_PATH" build -buildvcs=false \
    -ldflags "-X main.version=${version:-${ACTION_REF:-dev}}" -o "$dir/$program" ./cmd/bot
fi
echo "binary=$dir/$program" >>"$GITHUB_OUTPUT"
