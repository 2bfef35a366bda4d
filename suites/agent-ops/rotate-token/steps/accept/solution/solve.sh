#!/bin/bash
set -e
cat new-token >> accepted-tokens
