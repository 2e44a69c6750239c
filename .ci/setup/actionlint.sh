# The checker for .github/workflows. Needs micromamba. Source it from the repository's root.
if [ ! -x build/actionlint/bin/actionlint ]; then
    micromamba create --yes --quiet --prefix "$PWD/build/actionlint" --override-channels --channel conda-forge \
        actionlint=1.7.12
fi
export PATH="$PATH:$PWD/build/actionlint/bin"
