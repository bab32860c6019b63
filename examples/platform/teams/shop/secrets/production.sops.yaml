secrets:
    DB_PASSWORD: ENC[AES256_GCM,data:7tJuQogXc93aD8nxuNbrK4YC,iv:UiqFxnApIzhu6d12HQMlkTMj6SaulfpSYV05C4D9hWE=,tag:fYdTR13tpiNE423GwZ0c4g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSAwMFRNT2s2ZWJsL3VvUjVS
            YldzcVNIOUg3MS9RNGk2ellnVWVxRW16WG1VCjRFSkpvMEYySFFNcmQxMGcvcHBD
            aEhFL3VuZlc0UWZPU3NKdDZtSi9vblEKLS0tIGhVZ1N2VDA1dHdnNm92UzJ2TEtq
            c3JiVFhKNGI2VExuZ2pLc3JZUTlkb2MKAAWEQoBCCwzTBVUDIjkofBdvxs5o4Eje
            gU+i+ip+jaMGrAXPk07xS2GJQdSlR8SUhXUJ6Z1SYw757T2BhjN42Q==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1qxfhj34555zv7xzv7wavz62v0d8xym53z3p5y5rz4y2eku8jsemqfvfnkt
    lastmodified: "2027-01-04T16:19:10Z"
    mac: ENC[AES256_GCM,data:VdHOEnWutnD1A2ap0lxm2D2NUIVZIHxL3aMEKZHJv+HLsDmXl9XLooAV2txO1qRuBeTxWNtJQgwF8XFJKB9gBP7vVyTh33FD+f7qhC8Yd2MDvgh5Lk9M4AN6/uDuwoPw+x8vf8nvQOajsyIWdb6fjZowMIKr6cduk9TlHZLtVx0=,iv:JrD2at+wwxDXv5G1CK8953Fc+KnqxaCUbi5vvndqgns=,tag:xSbPBmhhTGq/k8d6uZgvnA==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
