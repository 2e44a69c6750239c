"""The symbols of units and currencies that all languages share, each with CLDR's identifier for it."""


def _table(entries: str) -> dict[str, str]:
    """Each entry is an identifier, an equals sign, and its symbols with commas between them."""
    pairs = (entry.split("=") for entry in entries.split())
    return {symbol.replace("_", " "): name for name, symbols in pairs for symbol in symbols.split(",")}


UNITS = _table("""
    kilometer=km,Km,KM meter=m decimeter=dm centimeter=cm millimeter=mm micrometer=µm,μm nanometer=nm
    mile=mi yard=yd foot=ft inch=″
    square-kilometer=km²,km2 square-meter=m²,m2 square-centimeter=cm²,cm2 square-foot=ft²,sq_ft square-mile=mi²,sq_mi
    hectare=ha cubic-kilometer=km³ cubic-meter=m³,m3 cubic-centimeter=cm³,cm3
    hectoliter=hl liter=l,L deciliter=dl,dL centiliter=cl milliliter=ml,mL
    gallon=gal quart=qt fluid-ounce=fl_oz teaspoon=tsp tablespoon=tbsp
    tonne=t kilogram=kg,Kg,KG gram=g milligram=mg microgram=µg,μg,mcg pound=lb,lbs ounce=oz
    year=yr,yrs month=mo week=wk day=d hour=h,hr,hrs minute=min,mins second=s,sec,secs
    millisecond=ms microsecond=µs,μs nanosecond=ns
    kilometer-per-hour=km/h,km/hr,kph meter-per-second=m/s mile-per-hour=mph mile-per-gallon=mpg
    celsius=°C,ºC,℃,°_C fahrenheit=°F,ºF,℉,°_F degree=°,º percent=% permille=‰
    kilobyte=kB,KB megabyte=MB gigabyte=GB terabyte=TB petabyte=PB kilobit=kbit megabit=Mbit,Mb gigabit=Gbit,Gb
    hertz=Hz kilohertz=kHz megahertz=MHz gigahertz=GHz megapixel=MP pixel=px
    watt=W milliwatt=mW kilowatt=kW megawatt=MW gigawatt=GW kilowatt-hour=kWh,kwh,KWh horsepower=hp
    volt=V milliampere=mA ohm=Ω kilojoule=kJ kilocalorie=kcal
    hectopascal=hPa kilopascal=kPa megapascal=MPa millibar=mbar millimeter-ofhg=mmHg
""")
CURRENCIES = _table("""
    USD=$,US$,us$,USD,usd EUR=€,EUR,eur GBP=£,GBP,gbp JPY=¥,JPY,jpy INR=₹,INR,inr BRL=R$,r$,BRL,brl RUB=₽,RUB PLN=zł,PLN
    KRW=₩,KRW TRY=₺ UAH=₴,UAH NGN=₦,NGN BDT=৳ ILS=₪,ILS VND=₫,VND THB=฿,THB PHP=₱ CRC=₡
    CAD=C$,CA$,CAD AUD=A$,AU$,AUD NZD=NZ$,NZD HKD=HK$,HKD,hkd MXN=MX$,Mex$,MXN,mxn CNY=CN¥,CNY,cny
    CHF=CHF,chf SEK=SEK NOK=NOK DKK=DKK CZK=CZK HUF=HUF ZAR=ZAR ARS=ARS CLP=CLP
    GTQ=GTQ,gtq HNL=HNL,hnl UYU=UYU,uyu PYG=PYG,pyg
""")
