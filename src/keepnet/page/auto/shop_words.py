"""The words and class names by which shops mark prices, stock and codes, in the commonest languages."""

import re


def _any(words: str) -> re.Pattern[str]:
    return re.compile("|".join(re.split(r",\s+", words.strip())), re.I)


PRICE_NAME = _any("price, prix, preis, precio, prezzo, pre[cç]o, cena, prijs, pris, pret\\b, fiyat, amount, cost")
SALE_NAME = _any("sale, special, current, final, now, new, actual, our, offer, main, discounted, promo")
OLD_NAME = _any(
    r"""(?<![a-z])old, was\b, was[-_]?price, strike, struck, line-?through, crossed, barr[eé], compare, msrp, rrp,
    uvp, list[-_]?price, original, previous, former, before, antes, anterior, streich, price[-_]?old"""
)
ASIDE_NAME = _any(
    r"""shipping, deliver, saving, \bsave, instal+ment, monthly, financ, unit[-_]?price, price[-_]*(?:per|unit),
    per[-_]?unit, base[-_]?price[-_]?info, coupon, warranty, insurance, total, cashback"""
)
REGULAR_NAME = _any("regular, normal, standard, retail")
NEIGHBOUR_NAME = _any(
    """related, recommend, similar, up-?sell, cross-?sell, also-?(?:like|bought|viewed), accessor, sponsored,
    recently, suggest, mini-?cart, mini-?basket, bestseller, other-?products, bought-?together"""
)
NEIGHBOUR_HEADING = _any(
    """related, recommend, similar, (?:may|might) also, also (?:like|bought|viewed), recently viewed,
    bought together, more from, accessories, goes well, other products, ähnliche, kauften auch, zubehör, similaires,
    aimerez, relacionados, correlati, podobne, похожие, 関連, おすすめ"""
)
# Before an amount, these say that it is not what the product costs now.
_OTHER_AMOUNT = _any(
    r"""was, rrp, msrp, uvp, statt, antes, avant, list price, old price, original(?:ly| price)?, previously,
    compare at, save, savings?, sparen, ahorra, économisez, risparmi, shipping, delivery, postage, versand\w*,
    livraison, envío, spedizione, frete, dostawa, доставка, over, above, \d+ ?x(?: de)?, payments of"""
)
NOT_THE_PRICE = _any(rf"\b(?:{_OTHER_AMOUNT.pattern})\b\W{{0,4}}$, [-−+]\s?$")
NOT_THE_PRICE_AFTER = _any(
    r"""^\W{0,2}(?:off|shipping|delivery|postage|versand|discount|rabatt)\b,
    ^\s*(?:/|per|pro|a)\s*(?:\d+\s*)?(?:mo\b|month|monat|mois|mes\b|kg|g\b|l\b|ml|oz|lb)"""
)
BUY = _any(
    r"""add\W?to\W?(?:\w+ )?(?:cart|basket|bag|trolley), \bbuy\b, warenkorb, kaufen, au panier, acheter,
    (?:al|a la) (?:carr|cesta), comprar, carrello, acquista, carrinho, koszyka, kup teraz, košík, koupit, kúpiť,
    winkelwagen, winkelmand, varukorg, kurv, ko[sš]aric, \bkupi\b, ostoskori, ostukorvi, place bid,
    [iî]n co[sș], kosárba, sepete, корзину, купить, кошик, カートに, 購入,
    購買, 购买, 購物車, 购物车, 장바구니, לסל, לעגלה, السلة"""
)
OUT_OF_STOCK = _any(
    """out[ -_]?of[ -_]?stock, sold ?out, (?:currently|temporarily) unavailable, ^unavailable, ^not available$,
    not in stock, no longer available, nicht (?:mehr )?(?:verfügbar|lieferbar|auf lager|vorrätig), ausverkauft,
    épuisé, rupture de stock, indisponible, agotado, sin stock, no disponible, esaurito, non disponibile, esgotado,
    indisponível, niedostępny, uitverkocht, niet op voorraad, vyprodáno, ni na zalogi,
    ei varastossa, (?:ikke|ej) (?:på|i) lager, nincs raktáron, nema na stanju, slutsåld, stoc epuizat, stokta yok,
    нет в наличии, 在庫切れ, 在庫なし, 売り切れ, 售完, 缺貨, 缺货, 품절"""
)
PRE_ORDER = _any("^pre-?order, ^vorbestell, ^précommande")
IN_STOCK = _any(
    r"""(?<!back )\bin[ -_]?stock, ^available$, ^available now, auf lager, sofort (?:lieferbar|verfügbar),
    ^lieferbar, en stock, ^disponible, ^disponibil, em estoque, ^dostępny, op voorraad, skladem, skladom, na sklade,
    [iî]n stoc, i lager, på lager, na zalogi, \bdobavljivo, na stanju, raktáron, varastossa, stokta var,
    в наличии, 在庫あり, 有貨, 有货"""
)
SKU_LABEL = _any(
    r"""\bsku, \basin, \b(?:item|article|product|stock|catalog(?:ue)?|style|ad) ?(?:number|no\b|code|id\b|#),
    \bart(?:ikel)?\W{0,2}n(?:r|ummer), bestell\W?n(?:r|ummer), \br[eé]f(?:[eé]rence|erencia)?\b,
    \bc[oó]d(?:igo|ice)?\b(?: (?:del? |do )?(?:prod\w+|art\w+))?, \bk[oó]d(?: (?:produktu|tovaru|zboží))?, артикул,
    код товара, 品番, 商品(?:番号|コード|編號|编号), מק"ט"""
)
ANY_CODE_LABEL = _any(r"(?:r[eé]f|c[oó]d(?:igo|ice)?|k[oó]d)\W")  # which may as well be a coupon's
GTIN_LABEL = _any(r"\b(?:gtin|ean|upc|isbn|jan|barcode)(?:-?1[034])?(?: code| kód)?")
BRAND_LABEL = _any(
    "brand, manufacturer, marke, hersteller, marque, marca, marka, merk, značka, výrobca, бренд, 品牌, ブランド"
)
