"""hashcat finds a four-letter word from a digest that Python made of it."""

import hashlib

from results import expect, output_of

for mode, algorithm, word in [("0", "md5", b"warp"), ("1400", "sha256", b"lane")]:
    digest = hashlib.new(algorithm, word).hexdigest()
    quiet = ["--quiet", "--potfile-disable", "--restore-disable", "--logfile-disable", "--outfile-format=2"]
    found = output_of("hashcat", *quiet, "--hash-type", mode, "--attack-mode", "3", digest, "?l?l?l?l")
    expect(algorithm, list(found.strip()), list(word))
