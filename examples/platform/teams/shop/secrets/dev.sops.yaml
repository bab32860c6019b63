secrets:
    DB_PASSWORD: ENC[AES256_GCM,data:NrGC761aiQTOvcI=,iv:tv6+qc5ByNlCQ5z3Z01qgUSXcfQ/0yaq6j8DmglIhQY=,tag:Xo5eRIRPgdWfd7FMDgzrAQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBla2tvMDhoQU90WEtTUFNh
            bGF6N0xIdDhGWVdOVExKOWlHRGNpVW1UQ2k0ClQ5TTl3N09HYXpXWW9KQ25TYUcw
            K1JnY01ZUDNNb3I1NVBVanVacVVVQkUKLS0tIFdvdHRpVWF2bms5WjRLZFo5Um01
            M25ZS1lFa3FWTVVtVDZES0FMMkVtS1UKe9G6f0KADf80qK8dwQ2QPB/F9/yAXFeH
            7wHYTVOvUhAC24ezSPJnoWm3jErYYd977wUFUVTV5bhteath760Ozw==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1ztz445z2g2q6mulzf32aqzanaa9ptnpgauzmraeefkqth0eztqdq43h3qk
    lastmodified: "2027-01-04T16:19:10Z"
    mac: ENC[AES256_GCM,data:0J6Tqgm1ccNWH+ImrCrJMESyyhDSIOH3XvQEkKJ1OVAZASPauzxYfV+N/9W4sB6ADdas0PCqxSI9g1RhNrmmJ1MKEdsN38LeEeHpJjZ62KayncYsRdAG0XJMOrtroLvw6pNZqNw4R9c1Erc+3ndHLjSW7YtgBS6VK8eCTnx/vso=,iv:WIP5VhF/mWgiYREkWuQbWx0T2P49sw7Bg7UlGxmSCWA=,tag:g25yiLXYax/ilZMc7lTlIg==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
