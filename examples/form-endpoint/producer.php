<?php

// What the application does today. It stays as it is.

declare(strict_types=1);

$redis = new Redis();
$redis->connect('127.0.0.1', 6379);
$redis->lPush('news_list', json_encode(['title' => "Wool & 羊毛's price", 'tags' => ['farm', 'trade']]));
$redis->lPush('news_list', json_encode(['tags' => ['no title']]));
