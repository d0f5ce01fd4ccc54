# Publishes the image, the chart and the package for a tag such as v0.2.0.
name: Release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+']

permissions: {}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: mamba-org/setup-micromamba@v2
      - name: There is a registry to publish to
        env:
          REGISTRY: ${{ vars.REGISTRY }}
        run: ': "${REGISTRY:?Set the variable REGISTRY to the host to publish to.}"'
      - name: The tag is the version of the package and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          test "$(node -p "require('./package.json').version")" = "$version"
          grep -Fx "version: $version" chart/Chart.yaml
          grep -Fx "appVersion: $version" chart/Chart.yaml
      - run: .ci/run

  kind:
    uses: ./.github/workflows/kind.yml
    permissions:
      contents: read

  # It goes first, since npm checks the most, and never takes the same version twice.
  package:
    needs: [test, kind]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      # For npm's trusted publishing, which needs no stored token.
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - run: npm ci
      - name: Name this repository, which npm compares with the provenance
        run: npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
      - run: npm publish --provenance --access public

  image-and-chart:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    env:
      # The repository's variable REGISTRY names the host, and its secret REGISTRY_TOKEN may log in there.
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
        with: { persist-credentials: false }
      - id: names
        run: |
          echo "owner=$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"
          echo "version=${GITHUB_REF_NAME#v}" >>"$GITHUB_OUTPUT"
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ vars.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_TOKEN || github.token }}
      - uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ steps.names.outputs.owner }}/stayput:${{ steps.names.outputs.version }}
      - uses: azure/setup-helm@v4
      - name: Publish the chart, with that image as its default
        env:
          OWNER: ${{ steps.names.outputs.owner }}
          VERSION: ${{ steps.names.outputs.version }}
        run: |
          yq -i '.image.repository = strenv(OWNER) + "/stayput"' chart/values.yaml
          helm lint chart
          helm package chart
          helm push "stayput-$VERSION.tgz" "oci://$OWNER/charts"
