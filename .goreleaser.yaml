version: 2
project_name: helmbot

builds:
  - main: ./cmd/bot
    binary: helmbot
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

# action.yml downloads by these names.
archives:
  - name_template: "helmbot_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
checksum:
  name_template: checksums.txt

snapshot:
  version_template: '{{ envOrDefault "DIST_VERSION" "0.0.0-dev" }}'
changelog:
  disable: true
release:
  prerelease: auto
