#!/bin/bash
set -e
sed -i /tok-amber-1142/d accepted-tokens
rm new-token
