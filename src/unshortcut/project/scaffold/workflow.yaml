# Runs the study for each pull request, sums up its result, and fails unless the winner may ship.
# It needs the repository variable UNSHORTCUT_SOURCE (what pip should install, such as
# git+URL@COMMIT), and a default DVC remote, with its credentials as the secrets that are named
# below. Pull requests from forks get neither, and so fail until a maintainer runs them from a branch.
name: unshortcut
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash # for pipefail
    env:
      BASE: ${{ github.event.pull_request.base.sha }}
      SOURCE: ${{ vars.UNSHORTCUT_SOURCE }}
    steps:
      - name: Check the set-up
        run: |
          if [ -z "$SOURCE" ]; then
            echo "::error::The repository variable UNSHORTCUT_SOURCE is not set, so nothing was tested."
            exit 1
          fi
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false # the steps below run the pull request's own code
      - uses: actions/setup-python@v7
        with:
          python-version: "PYTHON_VERSION"
      - name: Install
        run: |
          pip install -c .github/unshortcut-pins.txt "$SOURCE"
          url=$(dvc config "remote.$(dvc config core.remote).url")
          case "$url" in
            s3:* | gs:* | azure:* | ssh:* | gdrive:* | oss:* | hdfs:* | webhdfs:*) plugin=${url%%:*} ;;
            webdav:* | webdavs:*) plugin=webdav ;;
            *) exit 0 ;;
          esac
          pip install -c .github/unshortcut-pins.txt "dvc[$plugin]"
      - name: Fetch what was pushed
        env:
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          AZURE_STORAGE_CONNECTION_STRING: ${{ secrets.AZURE_STORAGE_CONNECTION_STRING }}
          GOOGLE_CREDENTIALS_JSON: ${{ secrets.GOOGLE_CREDENTIALS_JSON }}
        run: |
          if [ -n "$GOOGLE_CREDENTIALS_JSON" ]; then
            export GOOGLE_APPLICATION_CREDENTIALS="$RUNNER_TEMP/google.json"
            trap 'rm "$GOOGLE_APPLICATION_CREDENTIALS"' EXIT
            printf '%s' "$GOOGLE_CREDENTIALS_JSON" > "$GOOGLE_APPLICATION_CREDENTIALS"
          fi
          dvc pull --allow-missing
          # The base's results, for the table. A first pull request has none.
          git checkout --quiet "$BASE"
          dvc fetch artifacts/findings.json artifacts/winner.json || true
          git checkout --quiet -
      - name: Run the stages that changed
        run: dvc repro
      - name: Gate
        run: unshortcut gate --since "$BASE" | tee -a "$GITHUB_STEP_SUMMARY"
