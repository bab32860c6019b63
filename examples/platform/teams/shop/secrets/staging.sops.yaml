secrets:
    DB_PASSWORD: ENC[AES256_GCM,data:3FmpiHc+cZyjBuKKEXaE,iv:x33UjJfPvnW4pZegyYih5co+7m/jDQgW2W7CszbTr/w=,tag:hQ8vx6J16PpDenCrB94fHg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBkNFFBK3JHQTRqMWErbGEz
            RUwwUStDUVhsVTJDdEEzVVVadWVFRENZbkR3CmFaTmRKM1c5b2NOZFY2ZGtoYTZU
            UE0zbnlTU0Vza0ZCSHNaUERxSFlMV3MKLS0tIHFCZnlFZnhsNDZObThaRzJOSzVu
            K0U2OUx4SEpBM203UjM5LzBtS2ExU2cK/ixa6bbYDQuHbXrtIwUvFJHjHJ4z10ST
            mHlPPz/Q9MRGFtvHNWlkTJD7jdvTLiJvLV3FJ7H/irOTd40pBUAEcA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age17r2wgzaxvrh48lu4mff09fduen8lz3gdql74s56qt7c805v9pdusva56z9
    lastmodified: "2027-01-04T16:19:10Z"
    mac: ENC[AES256_GCM,data:/1g9N7BunIiljrjPauKwmYHTa9pYERTU5x5xSb25vLyRAYQjvQCEPdZABKps3xXloes3ucraACENTuBD/FfYODOB9bKRW5oR0uBAM+NnUVE+26pUlfxY1+v0YnyOQwLo2smBNKmkTrhJVZLey9COd8EUF+kx8aAA2DXm8Z4RqV4=,iv:yfeNnVDJkBdUIUUd/lWh257ih5tbhewTbTCTZapf3o0=,tag:a08hnB7QAJ/IcgpUMnfeJg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
